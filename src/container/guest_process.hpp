#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "container/blueprint.hpp"
#include "container/live_sandbox.hpp"
#include "container/streams.hpp"
#include "runner/limited_process.hpp"

namespace mayfly::container {

/// How a container's main process, or an exec, has ended.
struct Outcome {
  int exit_code = 0;
  bool out_of_memory = false;
  std::string error{};  ///< Why mayfly has ended it. It is empty if mayfly has not.
};

/// A container's main process or an exec, from its line in the audit log to its result's line.
/// One thread calls `start` and then `follow`. Once it has started, any thread may call the rest.
class GuestProcess {
 public:
  enum class Role { main, exec };
  using Deadlines = LimitedProcess::Deadlines;

  /// The blueprint must outlive `start` and `follow`.
  GuestProcess(const Context& context, const Blueprint& blueprint,
               std::shared_ptr<LiveSandbox> live, std::shared_ptr<Streams> streams);
  ~GuestProcess();
  GuestProcess(const GuestProcess&) = delete;
  GuestProcess& operator=(const GuestProcess&) = delete;

  /// Starts the process in the foreground. If the program cannot be found or may not be run, it
  /// fails with "program_missing" or "program_denied".
  [[nodiscard]] Expected<void> start(const ProcessPlan& plan, Role role,
                                     const std::stop_token& stop);
  /// Copies the output to the streams until the process has ended.
  [[nodiscard]] Outcome follow(const Deadlines& deadlines);

  /// A process in the foreground may use the network, and its CPU time is no background work.
  void set_foreground(bool is_foreground);
  [[nodiscard]] bool write(std::string_view bytes, const std::stop_token& stop);
  void close_stdin() { process_.close_stdin(); }
  void resize(TerminalSize size) { process_.resize({size.rows, size.columns}); }
  void signal(int number) { process_.signal(number); }
  /// Kills the process for a limit of time. The reason becomes the outcome's error.
  void kill(const std::string& reason) { process_.kill(reason, Status::timeout); }

 private:
  [[nodiscard]] Expected<void> record_start(const ProcessPlan& plan, Role role);
  [[nodiscard]] Expected<void> spawn(const ProcessPlan& plan, Role role,
                                     const std::stop_token& stop);
  [[nodiscard]] Outcome judge(const LimitedProcess::End& end);

  const Context& context_;
  const Blueprint& blueprint_;
  const std::shared_ptr<LiveSandbox> live_;
  const std::shared_ptr<Streams> streams_;
  std::string id_;
  LimitedProcess process_;

  std::mutex mutex_;
  Result result_;
  bool has_ended_ = false;
  std::optional<service::Claim> foreground_call_;
};

}  // namespace mayfly::container
