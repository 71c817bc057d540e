#pragma once

#include "wire/fork_protocol.hpp"

/// The stage is the starter's root. It has nothing of the host but the images, and the mounts that
/// are the same in every sandbox. Each sandbox begins with a copy of it.
namespace mayfly::supervisor {

/// These are folders of the stage. The last two are empty mount points.
constexpr const char* stage_images = "/images";
constexpr const char* stage_new_root = "/root";
constexpr const char* stage_layer = "/layer";

/// Forks the first process of new namespaces, a user namespace among them, whose root is the stage.
/// The function returns only in that child, and the parent exits. A step that fails ends the
/// process.
void fork_into_stage(const wire::StarterSettings& settings);

/// Makes the working directory the root, and drops every mount that is not below it.
void change_root();

}  // namespace mayfly::supervisor
