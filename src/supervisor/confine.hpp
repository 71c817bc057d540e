#pragma once

#include "wire/confinement.hpp"

/// The confinement that the runtime leaves to the supervisor. A step that fails ends the process.
namespace mayfly::supervisor {

/// Reads the first frame from stdin, and nothing past it.
[[nodiscard]] wire::Confinement read_confinement();

/// Applies the environment, the resource limits, the user and the seccomp filter to this process.
void confine(const wire::Confinement& confinement);

}  // namespace mayfly::supervisor
