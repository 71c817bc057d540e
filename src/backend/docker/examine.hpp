#pragma once

#include "backend/common/checkup.hpp"
#include "backend/docker/engine.hpp"

namespace mayfly::docker {

/// Checks the socket, the architecture, cgroups, the runtime and each language's image.
void examine(Engine& engine, const PolicySpec& policy, Checkup& checkup);

}  // namespace mayfly::docker
