#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "runner/background_meter.hpp"
#include "sandbox/sandbox.hpp"
#include "sandbox/usage.hpp"

namespace mayfly {

/// Keeps a history of what a session uses, once somebody has asked for one.
class UsageMeter {
 public:
  using Reading = BackgroundMeter::Sample;

  /// Thread-safe.
  void record_in(std::shared_ptr<UsageHistory> history);

  /// The session's watching thread calls this with each reading of the sandbox's CPU time. It may
  /// wait a moment for the supervisor, also while a run is under way.
  void add(const Reading& reading, Sandbox& sandbox, const std::stop_token& stop);

 private:
  std::mutex mutex_;  // It guards only the pointer.
  std::shared_ptr<UsageHistory> history_;
  std::optional<Reading> last_;
  Deadline next_sample_{};
  DiskUse disk_;
  Deadline disk_is_stale_at_{};
};

}  // namespace mayfly
