#pragma once

#include <future>
#include <list>
#include <stop_token>

#include "base/fd.hpp"
#include "egress/ledger.hpp"

namespace mayfly::egress {

/// One sandbox's HTTP proxy. It listens on no port: the sandbox's tunnels are its only clients.
///
/// The `Network` must outlive the proxy. The ledger is thread-safe, and `connect` is not. The
/// destructor ends all connections and joins their threads, which can wait for an audit write, so
/// do not destroy a proxy while holding a mutex.
class Proxy {
 public:
  explicit Proxy(const Network& network) : network_(network) {}
  ~Proxy() { stop_.request_stop(); }
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  /// Opens a connection to the proxy, and returns its non-blocking socket. The result is empty if
  /// there are too many connections.
  [[nodiscard]] Fd connect();
  [[nodiscard]] Ledger& ledger() { return ledger_; }

 private:
  const Network& network_;
  Ledger ledger_{network_};
  std::stop_source stop_;
  // This member is last, so that its threads end before the ledger is destroyed.
  std::list<std::future<void>> connections_;
};

}  // namespace mayfly::egress
