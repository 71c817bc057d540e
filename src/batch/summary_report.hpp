#pragma once

#include <set>
#include <string>
#include <vector>

#include "batch/batch.hpp"
#include "batch/problem_set.hpp"

namespace mayfly::batch {

struct ReportOptions {
  std::set<std::size_t> values_of_k;
  /// If true, a note names each k for which some task has too few samples.
  bool explains_missing_k = false;
  /// This is null unless the batch was one of samples.
  const ProblemSet* problems = nullptr;
};

/// Returns the lines that sum up a batch which has read its whole input. They are safe to print on
/// a terminal.
[[nodiscard]] std::vector<std::string> summary_report(const Summary& summary,
                                                      const ReportOptions& options);

/// Returns the same facts for a program.
[[nodiscard]] Json summary_json(const Summary& summary, const ReportOptions& options);

}  // namespace mayfly::batch
