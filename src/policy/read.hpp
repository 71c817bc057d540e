#pragma once

#include <string>
#include <vector>

#include "policy/spec.hpp"
#include "policy/yaml.hpp"

namespace mayfly {

/// Lays one policy file's keys over the settings that it inherits. Returns all that is wrong in
/// it; a wrong value leaves the inherited one in place. `source` gives the origins' file.
[[nodiscard]] std::vector<Problem> read_policy(const yaml::Node& root, const Origin& source,
                                               PolicySpec& spec);

/// The names that `waive` takes.
[[nodiscard]] const std::vector<std::string>& waivable_limits();

}  // namespace mayfly
