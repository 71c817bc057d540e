#pragma once

#include <poll.h>

#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/time.hpp"
#include "egress/allowlist.hpp"

namespace mayfly::egress {

/// Socket calls for one thread, none of which waits past its deadline or a stop request.
class Sockets {
 public:
  explicit Sockets(const std::stop_token& stop);

  /// Polls at most two descriptors. False at the deadline or a stop request.
  [[nodiscard]] bool wait(std::span<pollfd> watched, Deadline deadline);
  /// Appends some bytes. False at the stream's end too.
  [[nodiscard]] bool read_more(int fd, std::string& bytes, Deadline deadline);
  bool write(int fd, std::string_view bytes, Deadline deadline);

  /// The host's addresses as text; none if it has none or the answer is late.
  [[nodiscard]] std::vector<std::string> resolve(const std::string& host, Deadline deadline);
  /// On failure, errno says why.
  [[nodiscard]] Fd connect(const Destination& address, Deadline deadline);

 private:
  bool wait_for(int fd, short events, Deadline deadline);

  std::stop_token stop_;
  Fd stopped_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace mayfly::egress
