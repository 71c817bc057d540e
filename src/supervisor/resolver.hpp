#pragma once

#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace mayfly::supervisor {

/// Makes `localhost` and the host name resolve. Docker's fast path leaves /etc/hosts and
/// /etc/resolv.conf empty, and resolvers then ask 127.0.0.1:53. Every other name is unknown.
class Resolver {
 public:
  Resolver();

  /// -1 if the port could not be bound.
  [[nodiscard]] int fd() const { return socket_.get(); }
  void answer_one();

 private:
  Fd socket_;
  std::string host_name_;
};

}  // namespace mayfly::supervisor
