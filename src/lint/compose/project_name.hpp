#pragma once

#include <string>
#include <vector>

#include "lint/compose/interpolate.hpp"
#include "lint/sources.hpp"

namespace mayfly::linter {

/// Sets COMPOSE_PROJECT_NAME as Compose does, unless it has a value: to the last `name` in the
/// files, or else to the name of the first file's folder. A file that cannot be read is passed
/// over.
void add_project_name(const std::vector<std::string>& paths, Sources& sources, Variables& variables,
                      Budget& budget);

}  // namespace mayfly::linter
