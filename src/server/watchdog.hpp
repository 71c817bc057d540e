#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "base/fd.hpp"
#include "base/time.hpp"

namespace mayfly::server {

/// Watches connections whose own threads are blocked: it notices a client that hangs up, and cuts
/// off one that is too slow. A socket must be forgotten before it is closed. Thread-safe.
class Watchdog {
 public:
  Watchdog();

  void watch(int socket);
  void forget(int socket);
  /// Stops when the client hangs up, or the connection is cut.
  [[nodiscard]] std::stop_token hung_up(int socket);

  /// At the deadline `last_words` is called, if there is one, and the connection is cut. Returns
  /// false if that has happened already.
  bool set_deadline(int socket, Deadline deadline, std::function<void()> last_words = {});

 private:
  struct Watched {
    std::stop_source hung_up;
    Deadline deadline = Deadline::max();
    std::function<void()> last_words;
    bool cut = false;
  };

  void patrol(const std::stop_token& stop);

  Fd epoll_;
  std::mutex mutex_;
  std::map<int, Watched> watched_;
  std::jthread thread_;
};

}  // namespace mayfly::server
