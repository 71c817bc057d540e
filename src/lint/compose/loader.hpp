#pragma once

#include <string>
#include <vector>

#include "lint/compose/project_files.hpp"

namespace mayfly::linter {

/// Merges Compose files in order, with their includes and `extends`, into one top-level map. Each
/// path comes with the place that names it. Relative paths in all of them start from `folder`.
[[nodiscard]] Tree load_compose_files(const std::vector<Text>& paths, const std::string& folder,
                                      const Variables& variables, ProjectFiles& files);

/// Adds the variables of the env files to `variables`. A later file wins over an earlier one, and a
/// variable that is already set wins over both.
void add_env_files(const std::vector<Text>& paths, Variables& variables, ProjectFiles& files);

/// Like add_env_files, for the folder's `.env`, if it has one. If that cannot be read, the finding
/// is placed at `used_at`.
void add_default_env_file(const std::string& folder, const Place& used_at, Variables& variables,
                          ProjectFiles& files);

}  // namespace mayfly::linter
