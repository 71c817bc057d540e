#pragma once

#include "wire/confinement.hpp"

namespace mayfly::supervisor {

/// Forks the first process of a new PID namespace, whose root is the image's folder with all of a
/// sandbox's mounts. Returns true there, and false in the parent once that process has ended. A
/// step that fails ends the process.
[[nodiscard]] bool enter_root(const wire::Confinement& confinement);

/// mount(2), for a step that must work.
void must_mount(const std::string& source, const std::string& target, const char* type,
                unsigned long flags, const std::string& options = {});

}  // namespace mayfly::supervisor
