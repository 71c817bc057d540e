#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "http/server.hpp"

namespace mayfly::fuzz {

/// mayfly's HTTP server on a free port of 127.0.0.1, with a way to talk to it in raw bytes. Its
/// functions throw if the host refuses a socket.
class LoopbackServer {
 public:
  LoopbackServer(http::Handler& handler, const http::ServerLimits& limits);

  /// Opens a connection and sends the bytes, as far as the server takes them.
  [[nodiscard]] Fd send(std::string_view bytes) const;
  [[nodiscard]] std::size_t in_flight() const { return server_->in_flight(); }

 private:
  int port_ = 0;
  std::unique_ptr<http::Server> server_;
};

/// Reads until the server closes the connection.
[[nodiscard]] std::string receive_all(const Fd& connection);

}  // namespace mayfly::fuzz
