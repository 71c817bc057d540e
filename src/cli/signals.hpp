#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace mayfly::cli {

/// While it lives, SIGINT, SIGTERM and SIGHUP call a function, on a thread of its own, and do not
/// end the process. Make it before any other thread.
class Signals {
 public:
  explicit Signals(std::function<void()> on_signal);
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  /// The last one's number; 0 if none came.
  [[nodiscard]] int caught() const { return caught_; }

 private:
  std::atomic<int> caught_ = 0;
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

}  // namespace mayfly::cli
