#include "runner/session_limits.hpp"

#include <fmt/core.h>

#include "base/units.hpp"

namespace mayfly {
namespace {

constexpr int max_failed_samples = 5;

}  // namespace

std::optional<std::string> find_passed_time_limit(const SessionOptions& options,
                                                  Deadline expires_at, Clock::duration idle_time) {
  if (Clock::now() >= expires_at) {
    return "it reached its maximum age of " + format_duration(options.max_age);
  }
  if (idle_time >= options.idle_timeout) {
    return "it was idle for " + format_duration(options.idle_timeout);
  }
  return std::nullopt;
}

std::string describe_overrun(const SessionOptions& options) {
  return fmt::format("background work used more than {} of CPU time",
                     format_duration(options.background_cpu));
}

std::optional<std::string> FailedSamples::add(const Error& error) {
  ++count_;
  if (count_ < max_failed_samples) return std::nullopt;
  return "its CPU time cannot be measured: " + error.message;
}

}  // namespace mayfly
