#pragma once

#include <string>

#include "backend/transport/connection.hpp"

namespace mayfly::docker {

/// The given address, or else the engine that the docker command would use, or else quickstart's.
[[nodiscard]] Expected<Endpoint> find_endpoint(const std::string& address);

}  // namespace mayfly::docker
