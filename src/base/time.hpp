#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>

namespace mayfly {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Millis = std::chrono::milliseconds;
using namespace std::chrono_literals;

/// Returns the time left as a timeout for poll: rounded up, never negative and at most an hour.
[[nodiscard]] inline int millis_until(Deadline deadline) {
  const auto left = std::chrono::ceil<Millis>(deadline - Clock::now()).count();
  return static_cast<int>(std::clamp<std::int64_t>(left, 0, Millis(1h).count()));
}

[[nodiscard]] inline double to_millis(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

/// Returns the whole seconds from 1970 to a time of the wall clock, which by default is now.
[[nodiscard]] inline std::int64_t unix_seconds(
    std::chrono::system_clock::time_point time = std::chrono::system_clock::now()) {
  return std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
}

/// Sleeps until the time has passed or a stop is requested. Returns false after a stop request.
inline bool sleep_for(Millis duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never_notified;
  never_notified.wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace mayfly
