#pragma once

#include <cstdint>
#include <stop_token>

#include "mayfly/session.hpp"
#include "runner/execution.hpp"
#include "runner/session_contexts.hpp"
#include "runner/session_start.hpp"

namespace mayfly {

/// Executes a session's runs, each as a cell or as a program, and remembers what they have left in
/// the sandbox. Only the call that has the session's turn may use `execute` and `start_over`.
class SessionRuns {
 public:
  SessionRuns(const SessionOptions& options, const KernelSandbox& first);

  [[nodiscard]] ContextKind context_kind_for(const Request& request,
                                             const PolicySpec& policy) const;
  [[nodiscard]] RunOutcome execute(const KernelSandbox& live, ContextKind kind, const Job& job,
                                   const std::stop_token& abort, Result& result);
  /// Forgets all that the lost sandbox had.
  void start_over(const KernelSandbox& next);

  [[nodiscard]] SessionContexts& contexts() { return contexts_; }
  [[nodiscard]] const SessionContexts& contexts() const { return contexts_; }

 private:
  [[nodiscard]] Expected<RunSteps> steps_for(Sandbox& sandbox, ContextKind kind, const Job& job,
                                             const wire::Texts& dropped_in_python) const;

  const SessionOptions& options_;
  const bool has_python_kernel_;
  SessionContexts contexts_;
  bool next_run_is_warm_ = false;
  std::int64_t memory_in_use_ = 0;
};

}  // namespace mayfly
