#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lint/sources.hpp"

/// How Compose chooses its files when it is given none.
namespace mayfly::linter {

/// Whether Compose looks for a file of this name, as it does for compose.yaml.
[[nodiscard]] bool has_default_compose_name(std::string_view path);

/// Returns the folder's Compose file, followed by its override file if it has one. The result is
/// empty if the folder has no Compose file.
[[nodiscard]] std::vector<std::string> default_compose_files(const std::string& folder);

/// Returns the files that COMPOSE_FILE lists in the folder's `.env`. The result is empty if there
/// is no such list, or if one of the files is missing or outside the checked folder.
[[nodiscard]] std::vector<std::string> listed_compose_files(const std::string& folder,
                                                            const std::string& checked_folder,
                                                            Sources& sources);

/// Returns the files that are merged when Compose uses this one, in order. The file is among them.
[[nodiscard]] std::vector<std::string> files_merged_with(SourceFile& file,
                                                         const std::string& checked_folder,
                                                         Sources& sources);

}  // namespace mayfly::linter
