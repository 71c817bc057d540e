#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "audit/log_file.hpp"
#include "mayfly/request.hpp"
#include "service/rate_limiter.hpp"

namespace mayfly::service {

/// Writes the service's refusals to the audit log. No code runs while that log's disk is full, so
/// the refusals that anyone can cause without limit are only counted. The counts are written every
/// ten seconds. Thread-safe.
class Refusals {
 public:
  static constexpr Rate usual_lines_per_caller{.count = 1000, .period = 1min};

  /// With an empty path, nothing is written.
  explicit Refusals(const std::string& audit_file, Rate lines_per_caller = usual_lines_per_caller);

  /// Writes a line for the refusal of a known caller, or counts it if the caller has had too many.
  void record(const Request& request, const Error& error);
  /// Counts the refusal of a caller that is not authenticated.
  void count(const Error& error);

 private:
  using CountsByCode = std::map<std::string, std::int64_t>;

  void write(Json record);
  void write_counts();

  std::shared_ptr<audit::LogFile> log_;
  RateLimiter line_limiter_;
  std::mutex mutex_;  // Guards the two members below.
  CountsByCode unauthenticated_;
  std::map<std::string, CountsByCode> unwritten_by_caller_;
  std::jthread flusher_;
};

}  // namespace mayfly::service
