#pragma once

#include <memory>

#include "container/engine.hpp"
#include "http/exchange.hpp"
#include "http/server.hpp"

namespace mayfly::compat::docker {

/// Answers the Docker Engine API on a Unix socket, from the engine's containers. The engine must
/// outlive the handler.
[[nodiscard]] std::unique_ptr<http::Handler> make_handler(container::Engine& engine);

/// Changes a server's limits to suit Docker's clients.
[[nodiscard]] http::ServerLimits limits_for_socket(http::ServerLimits limits);

}  // namespace mayfly::compat::docker
