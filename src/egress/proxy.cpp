#include "egress/proxy.hpp"

#include <sys/socket.h>

#include <array>

#include "base/time.hpp"
#include "egress/connection.hpp"

namespace mayfly::egress {

Fd Proxy::connect() try {
  constexpr std::size_t max_threads = 128;
  std::erase_if(connections_,
                [](const auto& done) { return done.wait_for(0s) == std::future_status::ready; });
  std::array<int, 2> ends{};
  if (connections_.size() >= max_threads ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) {
    return {};
  }
  Fd ours(ends[0]);
  connections_.push_back(std::async(std::launch::async, serve_connection, Fd(ends[1]),
                                    std::cref(network_.allow), std::ref(ledger_),
                                    stop_.get_token()));
  return ours;
} catch (const std::system_error&) {
  return {};
}

}  // namespace mayfly::egress
