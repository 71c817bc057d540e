#pragma once

#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace mayfly::supervisor {

/// A DNS server on the sandbox's loopback that resolves `localhost` and the host name, and no other
/// name. Docker's fast path leaves /etc/hosts and /etc/resolv.conf empty, and resolver libraries
/// then ask 127.0.0.1:53.
class Resolver {
 public:
  Resolver();

  /// Returns the socket to poll, or -1 if the port could not be bound.
  [[nodiscard]] int fd() const { return socket_.get(); }
  /// Answers one waiting query, if there is one. It never blocks.
  void answer_one();

 private:
  Fd socket_;
  std::string host_name_;
};

}  // namespace mayfly::supervisor
