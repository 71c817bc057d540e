#pragma once

#include <atomic>
#include <memory>

#include "mayfly/session.hpp"
#include "runner/pipeline.hpp"
#include "runner/session_files.hpp"
#include "runner/session_processes.hpp"
#include "runner/session_runs.hpp"
#include "runner/session_sandbox.hpp"
#include "sandbox/pool.hpp"

namespace mayfly {

/// What stands behind the public Session. Thread-safe.
class Session::Impl {
 public:
  [[nodiscard]] static Expected<std::shared_ptr<Impl>> open(
      const std::shared_ptr<Pipeline>& pipeline, Pool& pool,
      const std::shared_ptr<SessionGroup>& group, SessionOptions options,
      const std::stop_token& stop);

  /// Only `open` calls this.
  Impl(std::shared_ptr<Pipeline> pipeline, Pool& pool, std::shared_ptr<SessionGroup> group,
       std::string id, const SessionOptions& options, std::shared_ptr<KernelSandbox> first);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] SessionSandbox& sandbox() { return sandbox_; }
  [[nodiscard]] SessionFiles& files() { return files_; }
  [[nodiscard]] SessionProcesses& processes() { return processes_; }

  [[nodiscard]] Expected<void> check(const Request& request) const;
  [[nodiscard]] Expected<Result> run(const Request& request, const OutputCallback& on_output,
                                     const std::stop_token& stop);
  void forget(const std::string& context);

 private:
  [[nodiscard]] Expected<std::shared_ptr<KernelSandbox>> start_another_sandbox(
      const std::string& loss, Millis lifetime, const std::stop_token& stop);
  [[nodiscard]] Request with_defaults(Request request) const;
  [[nodiscard]] Expected<void> execute_in_turn(SessionSandbox::Turn& turn, const Job& job,
                                               Result& result);

  const std::shared_ptr<Pipeline> pipeline_;
  Pool& pool_;  // It is used only during a turn, and the runner waits for those.
  const std::string id_;
  const SessionOptions options_;
  std::atomic<bool> is_running_ = false;
  scan::Names names_;  // Only the run that has the turn uses it.

  SessionRuns runs_;
  SessionSandbox sandbox_;
  SessionFiles files_{*pipeline_, id_, sandbox_};
  SessionProcesses processes_{*pipeline_, id_, options_, sandbox_};
};

}  // namespace mayfly
