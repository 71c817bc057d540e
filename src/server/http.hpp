#pragma once

#include <cstdint>
#include <memory>

#include "base/fd.hpp"
#include "base/time.hpp"
#include "server/exchange.hpp"

namespace mayfly::server {

struct HttpLimits {
  std::int64_t max_body = 0;
  unsigned max_connections = 0;
  /// For a request's headers, and for its body beside a second for each 64 KiB that has come.
  Millis read_timeout{};
};

/// HTTP/1.1 on libmicrohttpd, with a thread for each connection. It serves until it is destroyed,
/// which cuts the connections that are left.
class HttpServer {
 public:
  /// Throws std::runtime_error if it cannot start.
  HttpServer(Fd listening, Handler& handler, Budget& budget, HttpLimits limits);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  /// Requests that were let in and whose replies are not yet sent.
  [[nodiscard]] std::size_t in_flight() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mayfly::server
