#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>

namespace mayfly {

/// Lets a bounded number of threads in at once.
class Gate {
  struct Leave {
    void operator()(Gate* gate) const {
      const std::lock_guard lock(gate->mutex_);
      ++gate->free_;
      gate->left_.notify_all();
    }
  };

 public:
  using Turn = std::unique_ptr<Gate, Leave>;

  explicit Gate(std::size_t places) : free_(places) {}

  /// Waits for a place, which is held while the turn lives. Null after a stop request.
  [[nodiscard]] Turn enter(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!left_.wait(lock, stop, [&] { return free_ > 0; })) return nullptr;
    --free_;
    return Turn(this);
  }

  /// Null if there is no place now.
  [[nodiscard]] Turn try_enter() {
    std::stop_source at_once;
    at_once.request_stop();
    return enter(at_once.get_token());
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any left_;
  std::size_t free_;
};

}  // namespace mayfly
