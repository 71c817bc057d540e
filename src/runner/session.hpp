#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

#include "mayfly/session.hpp"
#include "runner/execution.hpp"
#include "runner/pipeline.hpp"
#include "runner/session_files.hpp"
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
  Impl(std::shared_ptr<Pipeline> pipeline, std::string id, const SessionOptions& options, bool warm,
       SessionSandbox::Parts parts);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] SessionSandbox& sandbox() { return sandbox_; }
  [[nodiscard]] SessionFiles& files() { return files_; }

  [[nodiscard]] Expected<void> check(const Request& request) const;
  [[nodiscard]] Expected<Result> run(const Request& request, const OutputCallback& on_output,
                                     const std::stop_token& stop);
  void forget(const std::string& context);

 private:
  [[nodiscard]] bool runs_in_kernel(const Request& request) const;
  [[nodiscard]] Request with_defaults(Request request) const;
  [[nodiscard]] Expected<void> execute_in_turn(SessionSandbox::Turn& turn, const Job& job,
                                               Result& result);
  [[nodiscard]] RunOutcome run_cell(SessionSandbox::Turn& turn, const Job& job, Result& result);
  [[nodiscard]] RunOutcome run_program(SessionSandbox::Turn& turn, const Job& job, Result& result);

  const std::shared_ptr<Pipeline> pipeline_;
  const std::string id_;
  const SessionOptions options_;
  const bool has_kernel_;
  std::atomic<bool> is_running_ = false;

  // Only the run that has the turn uses these three.
  bool next_run_is_warm_;
  std::int64_t memory_in_use_;
  scan::Names names_;

  mutable std::mutex mutex_;
  std::set<std::string> contexts_;
  wire::Texts forgotten_contexts_;  // those that the kernel has not yet been told to drop

  SessionSandbox sandbox_;
  SessionFiles files_{*pipeline_, id_, sandbox_};
};

}  // namespace mayfly
