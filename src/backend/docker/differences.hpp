#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace mayfly::docker {

/// Where a container, as inspected, is not what its create body asked for; empty if nowhere. That
/// is a setting that was dropped or changed, and also one that was added and loosens it. The fields
/// in `unreported` are not compared, since the engine does not give their real values.
[[nodiscard]] std::vector<std::string> differences(const Json& body, const Json& inspected,
                                                   const std::set<std::string>& unreported = {});

}  // namespace mayfly::docker
