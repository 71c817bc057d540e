#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/time.hpp"
#include "base/units.hpp"

namespace mayfly::http {

/// The deadline of a body or a reply on its way. Each 64 KiB that moves earns a second. Only so
/// much time can be saved up, so a large transfer that stalls or trickles times out soon.
class TransferClock {
 public:
  TransferClock(Millis initial, Millis max_saved, Deadline now = Clock::now())
      : max_saved_(max_saved), deadline_(now + initial) {}

  void count(std::size_t bytes, Deadline now = Clock::now()) {
    const auto earned = std::chrono::microseconds(1s) * static_cast<std::int64_t>(bytes) / slowest;
    deadline_ = std::min<Deadline>(deadline_ + earned, now + max_saved_);
  }

  [[nodiscard]] Deadline deadline() const { return deadline_; }

 private:
  /// The lowest rate that keeps a transfer alive, in bytes a second.
  static constexpr std::int64_t slowest = 64 * kib;

  Millis max_saved_;
  Deadline deadline_;
};

}  // namespace mayfly::http
