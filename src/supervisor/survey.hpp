#pragma once

#include <string>

#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// What the sandbox really is, as the kernel tells it. `localhost` is left to the caller.
[[nodiscard]] wire::Hello survey();

/// Whether the sandbox's cgroup counts a kill for memory. gVisor shows no such count.
[[nodiscard]] bool cgroup_saw_memory_kill();

}  // namespace mayfly::supervisor
