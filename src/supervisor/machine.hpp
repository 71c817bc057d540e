#pragma once

#include <string_view>

#include "wire/confinement.hpp"

/// What the supervisor does as a virtual machine's init. A step that fails ends the machine.
namespace mayfly::supervisor::machine {

/// Returns only in a new process, with the drivers loaded and the host's stream as stdin and
/// stdout. When that process exits, any OOM kill is reported to the host, and the machine stops.
/// Another process stays outside the sandbox, and watches it for thrashing. `link` is
/// wire::serial_link or wire::vsock_link.
void boot(std::string_view link);

/// Mounts the image's disk, and moves this process into a cgroup that has the sandbox's limits.
void mount_root_and_join_cgroup(const wire::Confinement& confinement);

}  // namespace mayfly::supervisor::machine
