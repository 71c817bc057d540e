#pragma once

#include <mutex>

#include "base/time.hpp"

namespace mayfly {

/// Measures for how long something has been in use. Uses may overlap. Thread-safe.
class UseClock {
 public:
  void begin_use() {
    const std::lock_guard lock(mutex_);
    if (uses_ == 0) last_change_ = Clock::now();
    ++uses_;
  }

  void end_use() {
    const std::lock_guard lock(mutex_);
    --uses_;
    if (uses_ > 0) return;
    const Deadline now = Clock::now();
    earlier_time_ += now - last_change_;
    last_change_ = now;
  }

  /// Counts a use that takes no time.
  void note_use() {
    begin_use();
    end_use();
  }

  /// The sum of the times during which at least one use was under way.
  [[nodiscard]] Clock::duration used_time() const {
    const std::lock_guard lock(mutex_);
    return uses_ > 0 ? earlier_time_ + (Clock::now() - last_change_) : earlier_time_;
  }

  /// How long it is since the last use ended. It is zero during a use.
  [[nodiscard]] Clock::duration idle_time() const {
    const std::lock_guard lock(mutex_);
    return uses_ > 0 ? Clock::duration::zero() : Clock::now() - last_change_;
  }

 private:
  mutable std::mutex mutex_;
  int uses_ = 0;
  Deadline last_change_ = Clock::now();  // when the first use began, or the last one ended
  Clock::duration earlier_time_{};
};

}  // namespace mayfly
