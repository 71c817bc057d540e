#pragma once

#include <netdb.h>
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

/// Socket calls that never wait past their deadline or a stop request. An object serves one thread.
class Sockets {
 public:
  explicit Sockets(const std::stop_token& stop);

  /// Polls at most two descriptors. Returns false at the deadline, on a stop request, and if the
  /// process had no descriptor left for this object.
  [[nodiscard]] bool wait(std::span<pollfd> watched, Deadline deadline);
  /// Waits for input and appends it. Returns false as `wait` does, on an error, and at the end of
  /// the stream.
  [[nodiscard]] bool read_more(int fd, std::string& bytes, Deadline deadline);
  /// Returns whether all of the bytes were sent.
  bool write(int fd, std::string_view bytes, Deadline deadline);

  /// Returns the host's IP addresses as text. The list is empty if the lookup fails or is late.
  [[nodiscard]] std::vector<std::string> resolve(const std::string& host, Deadline deadline);
  /// Returns a non-blocking socket that is connected to an IP address. On failure the result is
  /// empty, and errno says why.
  [[nodiscard]] Fd connect(const Destination& address, Deadline deadline);

 private:
  bool wait_for(int fd, short events, Deadline deadline);
  // Returns 0, or the errno value of the failure.
  int connect_and_wait(const Fd& socket, const addrinfo& address, Deadline deadline);

  std::stop_token stop_;
  Fd stop_event_;  // A stop request makes this eventfd readable, which wakes poll.
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace mayfly::egress
