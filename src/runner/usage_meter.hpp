#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "sandbox/sandbox.hpp"
#include "sandbox/usage.hpp"

namespace mayfly {

/// Keeps a history of what a session uses, once somebody has asked for one.
class UsageMeter {
 public:
  /// Thread-safe.
  void record_in(std::shared_ptr<UsageHistory> history);

  /// The session's watching thread calls this with each reading of the sandbox's CPU time. It may
  /// wait a moment for the supervisor, also while a run is under way.
  void take_reading(Sandbox& sandbox, std::chrono::nanoseconds cpu_time,
                    const std::stop_token& stop);

 private:
  struct Reading {
    Deadline time;
    std::chrono::nanoseconds cpu_time;
  };

  std::mutex mutex_;  // It guards only the pointer.
  std::shared_ptr<UsageHistory> history_;
  std::optional<Reading> last_;
  Deadline next_sample_{};
};

}  // namespace mayfly
