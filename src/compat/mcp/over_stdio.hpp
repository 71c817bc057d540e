#pragma once

#include <unistd.h>

#include <stop_token>

#include "service/service.hpp"

namespace mayfly::compat::mcp {

struct Streams {
  int input = STDIN_FILENO;
  int output = STDOUT_FILENO;
};

/// Serves one MCP client, with one message a line, until its input ends or a stop is requested.
/// Every call is made as the given key. The streams are not closed.
void serve_stdio(service::Service& service, const service::Key& key, Streams streams,
                 const std::stop_token& stop);

}  // namespace mayfly::compat::mcp
