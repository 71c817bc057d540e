#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace mayfly::cli {

/// Catches SIGINT, SIGTERM and SIGHUP, so that they call a function and do not end the process. The
/// function runs on this object's own thread. Create the object before any other thread, because
/// threads inherit the signal mask that it sets.
class Signals {
 public:
  /// If there is an `on_hang_up`, SIGHUP calls that function instead.
  explicit Signals(std::function<void()> on_signal, std::function<void()> on_hang_up = {});
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  /// Returns the number of the last signal, or 0 if none has come.
  [[nodiscard]] int caught() const { return caught_; }

 private:
  std::atomic<int> caught_ = 0;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace mayfly::cli
