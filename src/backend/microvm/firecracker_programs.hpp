#pragma once

#include <string>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::microvm::firecracker {

/// Returns the path of the program on PATH without symbolic links, or an empty string. The jailer
/// names a jail after Firecracker's real file, and a release has its version in that name.
[[nodiscard]] std::string real_path_of(const std::string& name);

/// Looks for `firecracker` and `jailer`, and returns an entry for each, in that order. An entry is
/// the program's path without symbolic links, or "runtime_missing" if the program is absent, too
/// old, or of another release than the other one.
[[nodiscard]] std::vector<Expected<std::string>> find_programs();

}  // namespace mayfly::microvm::firecracker
