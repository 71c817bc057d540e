#pragma once

#include "wire/confinement.hpp"

/// What the runtime has left undone. A step that fails ends the process.
namespace mayfly::supervisor {

/// Reads the first frame from stdin, and nothing past it.
[[nodiscard]] wire::Confinement read_confinement();

/// Takes on the environment, the limits, the user and the filter.
void confine(const wire::Confinement& confinement);

}  // namespace mayfly::supervisor
