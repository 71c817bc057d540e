#pragma once

#include <string>

#include "lint/report/summary.hpp"
#include "lint/rules.hpp"

namespace mayfly::linter {

struct TextOptions {
  /// Findings that are this severe fail the run, so none of them is left out.
  Severity fail_on = Severity::error;
  /// Whether each finding is shown in full, as an error is.
  bool verbose = false;
};

/// Lists errors first and in full. The first warnings of each rule take a line each, and the rest
/// are only counted, as are notes.
[[nodiscard]] std::string as_text(const Summary& summary, const TextOptions& options);
[[nodiscard]] std::string as_json(const Summary& summary);
[[nodiscard]] std::string as_sarif(const Summary& summary);
/// Formats the findings as GitHub Actions' annotations.
[[nodiscard]] std::string as_github(const Summary& summary);

/// Returns the text that `mayfly lint --explain` prints for a rule.
[[nodiscard]] std::string explain(const Rule& rule);

}  // namespace mayfly::linter
