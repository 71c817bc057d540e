#pragma once

#include <string>
#include <vector>

#include "lint/compose/project.hpp"

namespace mayfly::linter {

/// What the variable COMPOSE_FILE lists.
struct ListedFiles {
  std::vector<std::string> files;
  /// The entries that are missing, unknown or outside the checked folder.
  std::vector<Located<Unchecked>> unchecked;
};

/// Reads the list that Compose would use if it were run in the folder of the given file. Only the
/// project's checked folder and its sources of variables are used.
[[nodiscard]] ListedFiles listed_compose_files(const std::string& file_in_folder,
                                               const ComposeProject& project, Sources& sources);

}  // namespace mayfly::linter
