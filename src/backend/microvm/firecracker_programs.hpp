#pragma once

#include <string>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::microvm::firecracker {

/// Looks for `firecracker` and `jailer`, and returns an entry for each, in that order. An entry is
/// the program's path without symbolic links, or "runtime_missing" if the program is absent, too
/// old, or of another release than the other one.
[[nodiscard]] std::vector<Expected<std::string>> find_programs();

}  // namespace mayfly::microvm::firecracker
