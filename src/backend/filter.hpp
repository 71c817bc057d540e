#pragma once

#include <string>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly {

/// The seccomp program for a guest on the host's kernel: an allowlist, which a capability widens by
/// the calls that it is for. Capabilities are named without "CAP_".
[[nodiscard]] Expected<std::string> compile_filter(const std::vector<std::string>& capabilities);

}  // namespace mayfly
