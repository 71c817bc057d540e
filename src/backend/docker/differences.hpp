#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace mayfly::docker {

/// Lists the ways in which an inspected container is not what its create body asked for: each
/// setting that was dropped or changed, and each that was added and loosens it. The fields in
/// `unreported` are not compared, since the engine does not give their real values.
[[nodiscard]] std::vector<std::string> differences(const Json& body, const Json& inspected,
                                                   const std::set<std::string>& unreported = {});

}  // namespace mayfly::docker
