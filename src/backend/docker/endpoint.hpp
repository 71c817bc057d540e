#pragma once

#include <string>

#include "backend/transport/connection.hpp"

namespace mayfly::docker {

/// Returns the given address if there is one. Otherwise it finds the engine that the docker command
/// would use, or else one at a usual path of Docker, Podman or scripts/quickstart.
[[nodiscard]] Expected<Endpoint> find_endpoint(const std::string& address);

}  // namespace mayfly::docker
