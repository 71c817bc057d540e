#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <span>
#include <vector>

namespace mayfly::supervisor {

/// The descriptors of one call of poll, each with what to do when it is ready.
class PollSet {
 public:
  using Handler = std::function<void()>;

  /// A negative descriptor is left out.
  void add(int fd, short events, Handler handler) {
    if (fd < 0) return;
    descriptors_.push_back({fd, events, 0});
    handlers_.push_back(std::move(handler));
  }

  /// Makes the poll end after that long at the latest.
  void wake_within(std::chrono::milliseconds time) {
    const auto millis = static_cast<int>(time.count());
    timeout_ = timeout_ < 0 ? millis : std::min(timeout_, millis);
  }
  /// How long the poll may wait, in milliseconds, or -1 for as long as it takes.
  [[nodiscard]] int timeout() const { return timeout_; }

  /// Descriptors that have no handler may be appended here, after the last call of add.
  [[nodiscard]] std::vector<pollfd>& descriptors() { return descriptors_; }
  [[nodiscard]] std::span<const pollfd> without_handler() const {
    return std::span(descriptors_).subspan(handlers_.size());
  }

  /// Calls the handlers of the ready descriptors, in the order in which they were added.
  void dispatch() const {
    for (std::size_t index = 0; index < handlers_.size(); ++index) {
      if (descriptors_[index].revents != 0) handlers_[index]();
    }
  }

 private:
  std::vector<pollfd> descriptors_;
  std::vector<Handler> handlers_;
  int timeout_ = -1;
};

}  // namespace mayfly::supervisor
