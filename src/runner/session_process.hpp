#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "base/gate.hpp"
#include "mayfly/process.hpp"
#include "runner/limited_process.hpp"
#include "runner/pipeline.hpp"
#include "runner/process_log.hpp"
#include "runner/session_sandbox.hpp"

namespace mayfly {

/// One process of a session, from its line in the audit log to its result's line. A thread of its
/// own follows it, and writes its output and its end to the log.
///
/// Once `start` has returned it is thread-safe. The destructor waits for the process's end.
class SessionProcess {
 public:
  /// The parts of its session, which outlive it.
  struct Surroundings {
    Pipeline& pipeline;
    const std::string& session_id;
    const SessionOptions& options;
    SessionSandbox& sandbox;
    /// Takes that many bytes of the session's room for output. It returns false if they do not fit.
    std::function<bool(std::int64_t)> take_room;
  };

  /// The request has passed check_process, which gave the findings.
  SessionProcess(Surroundings surroundings, int id, const ProcessRequest& request,
                 const std::vector<Finding>& findings);

  [[nodiscard]] Expected<void> start(const ProcessRequest& request, const std::stop_token& stop);

  [[nodiscard]] const ProcessLog& log() const { return log_; }
  [[nodiscard]] Expected<void> write(std::string_view bytes, const std::stop_token& stop);
  [[nodiscard]] Expected<void> close_stdin();
  [[nodiscard]] Expected<void> signal(int number);
  [[nodiscard]] Expected<void> resize(const Terminal& size);

 private:
  /// What the process holds of the sandbox. A call that uses it keeps it until it returns.
  struct Running {
    // The supervisor may first have to finish sending a large file, as it does for a pause.
    static constexpr Millis kill_grace = 15s;

    Running(std::unique_ptr<SessionSandbox::Share> its_share, const Limits& limits,
            OutputCallback on_output)
        : share(std::move(its_share)),
          process(share->sandbox(), limits, kill_grace, std::move(on_output)) {}

    const std::unique_ptr<SessionSandbox::Share> share;
    LimitedProcess process;
  };

  /// It is null once the process has ended.
  [[nodiscard]] std::shared_ptr<Running> running() const;
  [[nodiscard]] Expected<void> record_start(const ProcessRequest& request, const Request& run);
  [[nodiscard]] Expected<void> record_action(const char* action, const Json& details);
  [[nodiscard]] Expected<void> spawn(const ProcessRequest& request, const Request& run,
                                     const std::stop_token& stop);
  [[nodiscard]] Expected<void> write_piece(LimitedProcess& process, std::string_view piece,
                                           const std::stop_token& stop);
  void keep_output(Stream stream, std::string_view bytes);
  [[nodiscard]] std::optional<std::string> find_passed_deadline();
  void follow();
  void judge(LimitedProcess::End end);
  void close_network();
  void let_go();

  const Surroundings session_;
  const int id_;
  const std::string run_id_;  // its name in the audit log
  const bool has_terminal_;
  const std::optional<Millis> timeout_;
  ProcessLog log_;
  Gate one_writer_{1};

  // Only `start`, and then the following thread, use these three.
  Deadline started_at_;
  Result result_;
  egress::Ledger::RunId network_run_ = 0;

  bool is_out_of_room_ = false;  // Only the output's callback uses it.

  mutable std::mutex mutex_;
  std::shared_ptr<Running> running_;
  std::jthread follower_;
};

}  // namespace mayfly
