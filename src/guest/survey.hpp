#pragma once

#include <string>

#include "wire/messages.hpp"

namespace mayfly::guest {

/// What the sandbox really is, as the kernel tells it. `localhost` is left to the caller.
[[nodiscard]] wire::Hello survey();

/// The start of a small file; empty if it cannot be read.
[[nodiscard]] std::string read_small_file(const std::string& path);

/// Whether the sandbox's cgroup counts a kill for memory. gVisor shows no such count.
[[nodiscard]] bool cgroup_saw_memory_kill();

}  // namespace mayfly::guest
