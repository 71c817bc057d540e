#pragma once

#include <string>

#include "wire/confinement.hpp"

/// The steps that furnish a sandbox's root. The working directory must be that new root, while
/// absolute paths still lead into the old one. A step that fails ends the process with a message.
namespace mayfly::supervisor {

void must_mount(const std::string& source, const std::string& target, const char* type,
                unsigned long flags, const std::string& options = {});

/// Makes one mount read-only, and takes setuid programs and devices from it.
void make_read_only(const std::string& target);
/// Makes one mount read-only, and leaves its other restrictions as they are.
void make_device_read_only(const std::string& target);

/// Mounts a /dev with the harmless devices of the old root, and folders for `pts` and `shm`.
void mount_devices();
void mount_terminals();
/// Mounts /proc with its masks. It also lets the guest listen on any port, as Docker does.
void mount_proc();
/// Mounts /sys with its masks, and with a place for `mount_memory_cgroup`.
void mount_sys();
void mount_memory_cgroup();
void mount_scratch(const wire::Confinement& confinement);

}  // namespace mayfly::supervisor
