#pragma once

#include "wire/confinement.hpp"

/// What the supervisor does as a virtual machine's init. A step that fails ends the machine.
namespace mayfly::guest::machine {

/// Loads the drivers, and makes the host's stream stdin and stdout.
void boot();

/// Mounts the image's disk, and enters a cgroup with the limits.
void furnish(const wire::Confinement& confinement);

/// Tells the host of a kill for memory, and ends the machine.
void power_off();

}  // namespace mayfly::guest::machine
