#pragma once

#include <stop_token>

#include "server/dispatcher.hpp"

namespace mayfly::server::mcp {

/// Serves one client, a message a line, until its input ends or a stop is requested.
void serve_stdio(Dispatcher& dispatcher, const Key& caller, const std::stop_token& stop);

}  // namespace mayfly::server::mcp
