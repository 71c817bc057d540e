#pragma once

#include <functional>
#include <stop_token>

#include "mayfly/grade.hpp"
#include "runner/runner_parts.hpp"

namespace mayfly {

/// How a server takes part in a grade. Each function may be empty.
struct GradeHooks {
  /// This is asked between two cases. If it says yes, the grade lets its sandboxes go and calls
  /// `wait_for_turn`, so that a long grade does not keep other callers waiting.
  std::function<bool()> should_pause{};
  std::function<Expected<void>()> wait_for_turn{};
  /// For a protocol that compares outputs in its own way. This gets the result of each run, a
  /// failed compile step too, and says whether it passes.
  std::function<bool(const Case&, const Result&)> passes{};
};

/// Does all that Runner::grade does: the check, the audit records, the scan and the cases.
[[nodiscard]] Expected<Grade> grade_solution(RunnerParts parts, const GradeRequest& request,
                                             const GradeHooks& hooks, const std::stop_token& stop);

}  // namespace mayfly
