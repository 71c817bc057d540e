#pragma once

#include "wire/confinement.hpp"

/// What the supervisor does as a virtual machine's init. A step that fails ends the machine.
namespace mayfly::supervisor::machine {

/// Forks, and returns only in the child, with the drivers loaded and the host's stream as stdin and
/// stdout. When that child exits, init reports any OOM kill to the host and stops the machine.
/// A second child stays outside the sandbox, and watches it for thrashing.
void boot();

/// Mounts the image's disk, and moves this process into a cgroup that has the sandbox's limits.
void mount_root_and_join_cgroup(const wire::Confinement& confinement);

}  // namespace mayfly::supervisor::machine
