#pragma once

#include "wire/confinement.hpp"

namespace mayfly::supervisor {

/// Forks the first process of a new PID namespace. Its root is the image's folder, with all of a
/// sandbox's mounts. The function returns only in that child: the parent waits for the child and
/// then exits. A step that fails ends the process.
void fork_into_sandbox_root(const wire::Confinement& confinement);

/// Calls mount(2), and ends the process with a message if that fails.
void must_mount(const std::string& source, const std::string& target, const char* type,
                unsigned long flags, const std::string& options = {});

}  // namespace mayfly::supervisor
