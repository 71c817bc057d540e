#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mayfly/lint.hpp"

namespace mayfly::linter {

struct Entry {
  Finding finding;
  std::string source_line;    ///< Empty where it could show a secret.
  std::string ignore_reason;  ///< Not empty where an inline ignore covers it.
};

struct FileReport {
  std::vector<Entry> entries;
  /// Whether it has a Compose service that the options' globs match.
  bool matched_service = false;
};

/// None for a file of no kind that we check. A file that was `named` by the user gets the benefit
/// of the doubt: if it is broken, that is a finding. One that was only found must look like ours.
[[nodiscard]] std::optional<FileReport> check_file(std::string_view bytes, const std::string& file,
                                                   bool named, const LintOptions& options);

}  // namespace mayfly::linter
