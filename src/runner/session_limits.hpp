#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"
#include "mayfly/session.hpp"

// The limits that hold both for a session, and for a container that is used as one. A reason says
// why it must end.
namespace mayfly {

constexpr Millis session_check_interval = 200ms;
constexpr Millis cpu_sample_interval = 2s;

/// Gives a reason if the session is too old, or has been idle for too long.
[[nodiscard]] std::optional<std::string> find_passed_time_limit(const SessionOptions& options,
                                                                Deadline expires_at,
                                                                Clock::duration idle_time);

/// Says that background work has used more CPU time than it may.
[[nodiscard]] std::string describe_overrun(const SessionOptions& options);

/// Counts the failures in a row to read a sandbox's CPU time.
class FailedSamples {
 public:
  /// Gives a reason once there have been too many.
  [[nodiscard]] std::optional<std::string> add(const Error& error);
  void clear() { count_ = 0; }

 private:
  int count_ = 0;
};

}  // namespace mayfly
