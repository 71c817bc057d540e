#pragma once

#include <vector>

#include "wire/confinement.hpp"

namespace mayfly::supervisor {

/// Records where the scratch folders are, and what the runtime has mounted inside them. Call it
/// once, as the guest's user and before any guest code runs. A missing folder ends the process.
void adopt_scratch_folders(const std::vector<wire::Scratch>& folders);

/// Removes all that was put into the scratch folders since then. Returns 0, or an errno.
[[nodiscard]] int empty_scratch_folders();

[[nodiscard]] wire::Number bytes_in_scratch_folders();

}  // namespace mayfly::supervisor
