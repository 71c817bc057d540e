#pragma once

#include <chrono>
#include <optional>

#include "base/time.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// Estimates the CPU time that a session uses while no call is under way. The host can only count
/// the whole sandbox's time, so this subtracts the most that the calls could have used.
class BackgroundMeter {
 public:
  struct Sample {
    Deadline time;
    std::chrono::nanoseconds cpu_time;  ///< What the sandbox has used since its start.
    Clock::duration call_time;          ///< How long calls have been under way since then.
  };

  explicit BackgroundMeter(const Limits& limits);

  void add(const Sample& sample);
  /// The next sample is of a new sandbox, whose CPU time counts from zero. The total is kept.
  void change_sandbox() { last_.reset(); }
  void clear_total() { total_millis_ = 0; }
  [[nodiscard]] double total_millis() const { return total_millis_; }

 private:
  const double cores_of_a_call_;
  std::optional<Sample> last_;
  double total_millis_ = 0;
};

}  // namespace mayfly
