#pragma once

#include "wire/confinement.hpp"

/// Makes a sandbox's namespaces where no runtime does. A step that fails ends the process.
namespace mayfly::supervisor {

/// Forks the first process of a new PID namespace. Its root is the image's folder, with all of a
/// sandbox's mounts. The function returns only in that child: the parent waits for the child and
/// then exits.
void fork_into_sandbox_root(const wire::Confinement& confinement);

/// Makes new mount, UTS, IPC and cgroup namespaces, and names the host.
void enter_sandbox_namespaces();
void bring_up_loopback();

}  // namespace mayfly::supervisor
