#include "container/session_watch.hpp"

#include <fmt/core.h>

#include "runner/background_meter.hpp"

namespace mayfly::container {
namespace {

constexpr Millis session_check_interval = 200ms;
constexpr Millis cpu_sample_interval = 2s;
constexpr int max_failed_samples = 5;

}  // namespace

std::optional<std::string> wait_for_session_limit(const Context& context, LiveSandbox& live,
                                                  Deadline started, const std::stop_token& stop) {
  const SessionOptions& limits = context.service.session_defaults();
  BackgroundMeter background(context.spec().limits);
  int failed_samples = 0;
  Deadline next_sample = Clock::now();
  while (sleep_for(session_check_interval, stop)) {
    if (Clock::now() >= started + limits.max_age) {
      return "it reached its maximum age of " + format_duration(limits.max_age);
    }
    if (live.calls().idle_time() >= limits.idle_timeout) {
      return "it was idle for " + format_duration(limits.idle_timeout);
    }
    if (Clock::now() < next_sample) continue;

    const auto cpu_time = live.sandbox().lease().cpu_time(stop);
    next_sample = Clock::now() + cpu_sample_interval;
    failed_samples = cpu_time ? 0 : failed_samples + 1;
    if (failed_samples >= max_failed_samples) {
      return "its CPU time cannot be measured: " + cpu_time.error().message;
    }
    if (cpu_time) background.add({Clock::now(), *cpu_time, live.calls().used_time()});
    if (background.total_millis() > to_millis(limits.background_cpu)) {
      return fmt::format("its background work used more than {} of CPU time",
                         format_duration(limits.background_cpu));
    }
  }
  return std::nullopt;
}

}  // namespace mayfly::container
