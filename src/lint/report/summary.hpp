#pragma once

#include <string>
#include <vector>

#include "lint/check_file.hpp"

namespace mayfly::linter {

/// The result of linting any number of files.
struct Summary {
  std::vector<std::string> checked;   ///< The files that were checked.
  std::vector<std::string> skipped;   ///< Other tools' YAML and JSON files.
  std::vector<std::string> excluded;  ///< The files and folders that the user left out.
  std::vector<Entry> findings;
  std::vector<Entry> suppressed;  ///< The findings that are ignored, or whose rule is turned off.
  std::vector<Entry> known;       ///< The findings that the file of known findings lists.
  /// Whether any input has a container that --service matches.
  bool matched_service = false;
};

/// Joins the reports, each of which is about the input at the same index. Several inputs can lead
/// to one project, or to one extended file, and each finding is still listed once.
[[nodiscard]] Summary summarize(const std::vector<Input>& inputs, std::vector<FileReport> reports);

/// Lists the files that have an invalid-file finding, even a known or suppressed one.
[[nodiscard]] std::vector<std::string> unreadable_files(const Summary& summary);

}  // namespace mayfly::linter
