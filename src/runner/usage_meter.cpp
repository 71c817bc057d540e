#include "runner/usage_meter.hpp"

#include <algorithm>
#include <utility>

namespace mayfly {
namespace {

constexpr Millis usage_sample_interval = 4s;
constexpr Millis disk_usage_timeout = 1s;
// The supervisor's answer counts as the session's background work, so an idle one is seldom asked.
constexpr Millis idle_disk_interval = 1min;
constexpr double most_cores_when_idle = 0.05;

}  // namespace

void UsageMeter::record_in(std::shared_ptr<UsageHistory> history) {
  const std::lock_guard lock(mutex_);
  history_ = std::move(history);
}

void UsageMeter::add(const Reading& reading, Sandbox& sandbox, const std::stop_token& stop) {
  if (!last_) {
    last_ = reading;
    return;
  }
  std::unique_lock lock(mutex_);
  const std::shared_ptr<UsageHistory> history = history_;
  lock.unlock();
  if (!history || reading.time < next_sample_) return;

  const double cpu_millis = std::max(to_millis(reading.cpu_time - last_->cpu_time), 0.0);
  const double busy_cores = cpu_millis / to_millis(reading.time - last_->time);
  const bool was_idle = reading.call_time == last_->call_time && busy_cores < most_cores_when_idle;
  if (!was_idle || reading.time >= disk_is_stale_at_) {
    const auto disk = sandbox.disk_use({reading.time + disk_usage_timeout, stop});
    // The next reading tries again.
    if (!disk) return;
    disk_ = *disk;
    disk_is_stale_at_ = reading.time + idle_disk_interval;
  }
  UsageSample sample{
      .time = std::chrono::system_clock::now(), .busy_cores = busy_cores, .disk = disk_};
  if (const std::optional<MemoryUse> memory = sandbox.lease().memory_use()) {
    sample.cache = std::min(memory->cache, memory->total);
    sample.memory = Bytes{memory->total.count - sample.cache.count};
  }
  history->add(sample);
  last_ = reading;
  next_sample_ = reading.time + usage_sample_interval;
}

}  // namespace mayfly
