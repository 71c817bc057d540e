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

/// Returns the files that are merged when Compose uses this one, in order. The file is among them.
[[nodiscard]] std::vector<std::string> files_merged_with(SourceFile& file, Sources& sources);

}  // namespace mayfly::linter
