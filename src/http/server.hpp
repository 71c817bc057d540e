#pragma once

#include <cstdint>
#include <memory>

#include "base/fd.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "http/certificate.hpp"
#include "http/exchange.hpp"

namespace mayfly::http {

struct ServerLimits {
  std::int64_t max_body = 0;
  unsigned max_connections = 0;
  /// The time for a request's headers and body. Each 64 KiB of the body earns a second more.
  Millis read_timeout{};
  /// How much longer than `read_timeout` an upload may stall, however much time it has earned.
  Millis upload_stall = 10s;
  /// How long a reply may stall. This is long because a slow reader's progress shows only when a
  /// large part of the socket's buffer has drained.
  Millis write_timeout = 30s;
  /// The room for a request's line and headers.
  std::size_t max_head = 32 * kib;
  /// Whether a Response may have `take_over`.
  bool allows_take_over = false;
};

/// Serves HTTP/1.1 with libmicrohttpd, on a thread for each connection. The destructor cuts the
/// connections that are left. The handler must outlive the server.
class Server {
 public:
  /// With a certificate it serves HTTPS. Throws std::runtime_error if the server cannot start.
  Server(Fd listening, Handler& handler, const ServerLimits& limits,
         CertificatePtr certificate = nullptr);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  [[nodiscard]] CertificatePtr certificate() const;
  /// New connections get this certificate. The server must have been started with one.
  void set_certificate(CertificatePtr certificate);

  /// How many requests were let in and have not had their whole reply.
  [[nodiscard]] std::size_t in_flight() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mayfly::http
