#pragma once

#include <string>

#include "wire/messages.hpp"

/// The mounts that a runtime gets before it starts. Each function moves this process into a mount
/// namespace of its own, so nothing is left to unmount. A step that fails ends the process.
namespace mayfly::keeper {

/// See Start::layers.
void mount_overlay_root(const wire::Texts& layers);

/// See Start::jail.
void mount_jail(const std::string& jail, const wire::Texts& files);

}  // namespace mayfly::keeper
