#pragma once

#include "wire/confinement.hpp"

/// What the supervisor does as a virtual machine's init. A step that fails ends the machine.
namespace mayfly::supervisor::machine {

/// Returns in a child, with the drivers loaded and the host's stream as stdin and stdout. When that
/// child ends, init tells the host of any kill for memory and ends the machine.
void boot();

/// Mounts the image's disk, and enters a cgroup with the limits.
void furnish(const wire::Confinement& confinement);

}  // namespace mayfly::supervisor::machine
