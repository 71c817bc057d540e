#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <thread>

#include "base/fd.hpp"
#include "base/time.hpp"

namespace mayfly::http {

/// Watches connections whose own threads are blocked. It notices a client that hangs up, and cuts
/// off one that is too slow. A socket must be forgotten before it is closed. Thread-safe.
class Watchdog {
 public:
  /// Each new connection past the `crowd` cuts the one that has been idle longest, if there is one.
  explicit Watchdog(std::size_t crowd);

  void watch(int socket);
  void forget(int socket);
  /// Fires when the client hangs up, or the connection is cut.
  [[nodiscard]] std::stop_token hung_up(int socket);

  /// Cuts the connection at the deadline, unless another call replaces it. Returns false if the
  /// connection is cut already.
  ///
  /// `before_cut` runs just before that, with the watchdog locked, so it must not block.
  bool set_deadline(int socket, Deadline deadline, std::function<void()> before_cut = {});
  bool clear_deadline(int socket) { return set_deadline(socket, Deadline::max()); }
  /// Like set_deadline, for a connection that waits for its next request until another call.
  void set_idle_until(int socket, Deadline deadline);

  /// Cuts every connection, and each later one as soon as it is watched. Then it waits until all of
  /// them are forgotten, or until the deadline.
  void cut_all_and_wait(Deadline deadline);

 private:
  struct Connection {
    std::stop_source hung_up;
    Deadline deadline = Deadline::max();
    std::function<void()> before_cut;
    bool is_idle = false;
    bool is_cut = false;
  };

  void run(const std::stop_token& stop);
  void wait_for_hang_ups();
  void cut_overdue_connections();
  void cut_longest_idle();
  static void cut(int socket, Connection& connection);

  const std::size_t crowd_;
  Fd epoll_;
  Fd wake_;  // An eventfd that ends the thread's wait when the watchdog is destroyed.
  std::mutex mutex_;
  std::map<int, Connection> connections_;
  bool cuts_new_connections_ = false;
  std::condition_variable all_forgotten_;
  std::jthread thread_;
};

}  // namespace mayfly::http
