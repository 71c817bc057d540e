#pragma once

#include <string>
#include <vector>

#include "lint/check_file.hpp"
#include "lint/rules.hpp"

namespace mayfly::linter {

/// The result of linting any number of files.
struct Summary {
  std::vector<std::string> checked;  ///< The names of the files that were checked.
  std::vector<Entry> findings;
  std::vector<Entry> suppressed;  ///< The findings that an inline ignore covers.
};

[[nodiscard]] std::string as_text(const Summary& summary);
[[nodiscard]] std::string as_json(const Summary& summary);
[[nodiscard]] std::string as_sarif(const Summary& summary);
/// Formats the findings as GitHub Actions' annotations.
[[nodiscard]] std::string as_github(const Summary& summary);

/// Returns the text that `mayfly lint --explain` prints for a rule.
[[nodiscard]] std::string explain(const Rule& rule);

}  // namespace mayfly::linter
