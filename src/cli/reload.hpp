#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <string>

#include "cli/serve_settings.hpp"
#include "http/server.hpp"
#include "service/service.hpp"

namespace mayfly::cli {

/// Passes SIGHUP from the signals' thread to the one that reloads. Signals that come during a
/// reload cause one more. Thread-safe.
class ReloadRequests {
 public:
  void add();
  /// Takes the requests that have come, or waits for one. Returns false after a stop request.
  [[nodiscard]] bool wait(const std::stop_token& stop);

 private:
  std::mutex mutex_;
  std::condition_variable_any added_;
  bool is_pending_ = false;
};

/// Reads a running server's policies and certificate again.
class Reloader {
 public:
  /// `server` is null if there is no HTTP port. The arguments must outlive this object.
  Reloader(const ServeFlags& flags, service::Service& service, http::Server* server);

  /// Puts all that has changed into force, or else nothing. It logs and counts the outcome.
  void reload(const std::stop_token& stop);

 private:
  [[nodiscard]] Expected<void> try_reload(const std::stop_token& stop);
  [[nodiscard]] std::string read_config() const;

  const ServeFlags& flags_;
  service::Service& service_;
  http::Server* server_;
  const std::string first_config_;
};

/// Tells the log and the metrics when the certificate that is now in use expires.
void announce_certificate(const http::Certificate& certificate, service::Service& service);

}  // namespace mayfly::cli
