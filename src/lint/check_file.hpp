#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lint/read_model.hpp"
#include "mayfly/lint.hpp"

namespace mayfly::linter {

/// A finding, with what a report shows beside it.
struct Entry {
  Finding finding;
  std::string source_line{};    ///< It is empty if the line is very long or could show a secret.
  std::string ignore_reason{};  ///< It is empty unless an inline ignore covers the finding.
};

struct FileReport {
  std::vector<Entry> entries;  ///< They are sorted by place.
  /// Whether the file has a Compose service that one of the options' globs matches.
  bool matched_service = false;
};

/// Applies every rule, and the options' baseline, to a file. It also reads the files that this one
/// extends. Returns nullopt if the file is of no kind that the linter checks. It is thread-safe.
[[nodiscard]] std::optional<FileReport> check_file(std::string_view bytes, const std::string& file,
                                                   Selection selection, const LintOptions& options);

}  // namespace mayfly::linter
