#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "sandbox/files.hpp"

namespace mayfly {

/// What a sandbox used at one time.
struct UsageSample {
  std::chrono::system_clock::time_point time;
  double busy_cores = 0;          ///< The average since the sample before.
  std::optional<Bytes> memory{};  ///< Without the cache. Nothing on a host that does not count it.
  Bytes cache{};
  DiskUse disk{};
};

/// The latest samples of a sandbox, or of those that have followed one another. Thread-safe.
class UsageHistory {
 public:
  static constexpr std::size_t max_samples = 900;

  void add(const UsageSample& sample) {
    const std::lock_guard lock(mutex_);
    if (samples_.size() == max_samples) samples_.pop_front();
    samples_.push_back(sample);
  }

  /// The oldest comes first.
  [[nodiscard]] std::vector<UsageSample> samples() const {
    const std::lock_guard lock(mutex_);
    return {samples_.begin(), samples_.end()};
  }

 private:
  mutable std::mutex mutex_;
  std::deque<UsageSample> samples_;
};

}  // namespace mayfly
