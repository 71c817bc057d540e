#pragma once

#include <string>
#include <vector>

#include "lint/compose/project.hpp"
#include "lint/compose/project_files.hpp"

namespace mayfly::linter {

/// Merges Compose files in order, with their includes and `extends`, into one top-level map. Each
/// path comes with the place that names it. Relative paths in all of them start from `folder`.
[[nodiscard]] Tree load_compose_files(const std::vector<Text>& paths, const std::string& folder,
                                      const Variables& variables, ProjectFiles& files);

/// Adds the variables of the env files to `variables`. A later file wins over an earlier one, and a
/// variable that is already set wins over both.
void add_env_files(const std::vector<Text>& paths, Variables& variables, ProjectFiles& files);

/// A path from the command line is named nowhere in a file, so it is placed at its own start.
[[nodiscard]] std::vector<Text> placed_at_their_starts(const std::vector<std::string>& paths);

/// Returns the variables of the sources that the user has asked for.
[[nodiscard]] Variables given_variables(const VariableSources& given, ProjectFiles& files);

/// Like add_env_files, for the folder's `.env`, if it has one. If that cannot be read, the finding
/// is placed at `used_at`.
void add_default_env_file(const std::string& folder, const Place& used_at, Variables& variables,
                          ProjectFiles& files);

}  // namespace mayfly::linter
