#pragma once

#include <future>
#include <list>
#include <stop_token>

#include "base/fd.hpp"
#include "egress/ledger.hpp"

namespace mayfly::egress {

/// One sandbox's HTTP proxy. It listens nowhere: its connections are the sandbox's tunnels. The
/// destructor cuts them.
class Proxy {
 public:
  explicit Proxy(const Network& network) : network_(network) {}
  ~Proxy() { stop_.request_stop(); }
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  /// A new connection to the proxy, which never blocks; none if there are too many.
  [[nodiscard]] Fd connect();
  [[nodiscard]] Ledger& ledger() { return ledger_; }

 private:
  const Network& network_;
  Ledger ledger_{network_};
  std::stop_source stop_;
  std::list<std::future<void>> connections_;  // last, so that they end first
};

}  // namespace mayfly::egress
