#pragma once

#include <string>
#include <vector>

#include "policy/spec.hpp"
#include "policy/yaml.hpp"

namespace mayfly {

/// Applies one policy file's keys to `spec`, which holds the settings that the file inherits.
/// Returns every problem in the file. A wrong value leaves the inherited one in place. The origins
/// of the values are recorded with the file that `source` names.
[[nodiscard]] std::vector<Problem> read_policy(const yaml::Node& root, const Origin& source,
                                               PolicySpec& spec);

/// Lists the names that `waive` takes.
[[nodiscard]] const std::vector<std::string>& waivable_limits();

}  // namespace mayfly
