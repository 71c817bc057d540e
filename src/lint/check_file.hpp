#pragma once

#include <string>
#include <vector>

#include "lint/entry.hpp"
#include "lint/read_model.hpp"
#include "mayfly/lint.hpp"

namespace mayfly::linter {

struct FileReport {
  Reading::Outcome outcome = Reading::Outcome::checked;
  std::vector<Entry> entries{};  ///< They are sorted by place.
  /// The files of the Compose project that the input belongs to.
  std::vector<std::string> merged_files{};
  /// Whether the input has a container that one of the options' globs matches.
  bool matched_service = false;
};

/// Applies every rule, and the options' baseline, to a file or to the Compose project that it
/// belongs to. It fails only if a file that the user named cannot be opened. It is thread-safe.
[[nodiscard]] Expected<FileReport> check_file(const Input& input, const LintOptions& options,
                                              const VariableSources& variables = {});

}  // namespace mayfly::linter
