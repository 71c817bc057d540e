#include "egress/proxy.hpp"

#include <sys/socket.h>

#include <array>
#include <functional>
#include <system_error>
#include <utility>

#include "base/time.hpp"
#include "egress/connection.hpp"

namespace mayfly::egress {
namespace {

// Each connection has a thread of its own.
constexpr std::size_t max_connections = 128;

bool has_ended(const std::future<void>& connection) {
  return connection.wait_for(0s) == std::future_status::ready;
}

}  // namespace

Fd Proxy::connect() {
  std::erase_if(connections_, has_ended);
  if (connections_.size() >= max_connections) return {};

  std::array<int, 2> ends{};
  constexpr int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
  if (socketpair(AF_UNIX, type, 0, ends.data()) != 0) return {};
  Fd caller_end(ends[0]);
  Fd proxy_end(ends[1]);
  try {
    connections_.push_back(std::async(std::launch::async, serve_connection, std::move(proxy_end),
                                      std::cref(network_.allow), std::ref(ledger_),
                                      stop_.get_token()));
  } catch (const std::system_error&) {
    // The host could not start another thread.
    return {};
  }
  return caller_end;
}

}  // namespace mayfly::egress
