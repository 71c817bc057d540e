#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "base/time.hpp"
#include "mayfly/tool.hpp"
#include "runner/run_log.hpp"
#include "sandbox/process.hpp"

namespace mayfly {

/// Serves one run's tool calls. It checks and counts each call, writes it to the audit log, runs
/// the tool on a thread of its own, and sends the answer to the guest. The guest may forge any byte
/// of a call.
///
/// Only the run's thread calls it. The destructor waits for the tools that are still running.
class ToolBroker {
 public:
  ToolBroker(const std::vector<Tool>& tools, RunLog log) : tools_(tools), log_(std::move(log)) {}

  /// The calls end this long before a run's timeout, so that the guest can act on the error.
  [[nodiscard]] static Millis time_to_handle_error(Millis timeout);

  /// The process gets the answers until `close`.
  void open(Process& process);
  /// Takes the next bytes of the process's calls, which may end inside one.
  void take(std::string_view bytes);
  /// Fails the calls that are under way, and every later one.
  void end_calls();
  /// Lets go of the process, and tells any tool that is still running to stop.
  void close();

 private:
  struct OpenCall {
    wire::Number connection = 0;
    std::string name;
  };

  // The caller of each of these holds the mutex.
  void serve(wire::Number connection, std::string_view request);
  [[nodiscard]] Expected<void> start_call(wire::Number connection, std::string_view request);
  [[nodiscard]] Expected<ToolCall> read_call(std::string_view request) const;
  [[nodiscard]] const Tool* find_tool(const std::string& name) const;
  void finish_call(std::int64_t number, const Expected<std::string>& result);
  void refuse_further_calls(const std::string& reason);
  void send_result(wire::Number connection, const std::string& json);
  void send_error(wire::Number connection, const std::string& message);
  void send(wire::Number connection, std::string json);

  void run_tool(const Tool& tool, const ToolCall& call);
  void join_finished_threads();

  const std::vector<Tool>& tools_;
  const RunLog log_;
  std::string unread_;
  bool is_malformed_ = false;  // The stream of calls makes no sense, and the rest of it is ignored.
  std::stop_source calls_ended_;

  std::mutex mutex_;
  Process* process_ = nullptr;
  std::int64_t call_count_ = 0;
  std::size_t byte_count_ = 0;  // of the calls and their answers
  std::optional<std::string> final_error_;
  std::map<std::int64_t, OpenCall> open_calls_;  // by their numbers
  std::vector<std::int64_t> finished_threads_;

  std::map<std::int64_t, std::jthread> threads_;  // They come last, so that they end first.
};

}  // namespace mayfly
