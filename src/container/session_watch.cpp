#include "container/session_watch.hpp"

#include "runner/background_meter.hpp"
#include "runner/session_limits.hpp"

namespace mayfly::container {

std::optional<std::string> wait_for_session_limit(const Context& context, LiveSandbox& live,
                                                  Deadline started, const std::stop_token& stop) {
  const SessionOptions& limits = context.service.session_defaults();
  const Deadline expires_at = started + limits.max_age;
  BackgroundMeter background(context.spec().limits);
  FailedSamples failed_samples;
  Deadline next_sample = Clock::now();
  while (sleep_for(session_check_interval, stop)) {
    if (auto reason = find_passed_time_limit(limits, expires_at, live.calls().idle_time())) {
      return reason;
    }
    if (Clock::now() < next_sample) continue;

    const auto cpu_time = live.sandbox().lease().cpu_time(stop);
    next_sample = Clock::now() + cpu_sample_interval;
    if (!cpu_time) {
      if (auto reason = failed_samples.add(cpu_time.error())) return reason;
      continue;
    }
    failed_samples.clear();
    background.add({Clock::now(), *cpu_time, live.calls().used_time()});
    if (background.total_millis() > to_millis(limits.background_cpu)) {
      return "its " + describe_overrun(limits);
    }
  }
  return std::nullopt;
}

}  // namespace mayfly::container
