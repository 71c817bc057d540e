#include "runner/usage_meter.hpp"

#include <algorithm>
#include <utility>

namespace mayfly {
namespace {

constexpr Millis usage_sample_interval = 4s;
constexpr Millis disk_usage_timeout = 1s;

}  // namespace

void UsageMeter::record_in(std::shared_ptr<UsageHistory> history) {
  const std::lock_guard lock(mutex_);
  history_ = std::move(history);
}

void UsageMeter::take_reading(Sandbox& sandbox, std::chrono::nanoseconds cpu_time,
                              const std::stop_token& stop) {
  const Reading reading{Clock::now(), cpu_time};
  if (!last_) {
    last_ = reading;
    return;
  }
  std::unique_lock lock(mutex_);
  const std::shared_ptr<UsageHistory> history = history_;
  lock.unlock();
  if (!history || reading.time < next_sample_) return;

  const auto disk = sandbox.disk_use({reading.time + disk_usage_timeout, stop});
  // The next reading tries again.
  if (!disk) return;
  const double cpu_millis = std::max(to_millis(cpu_time - last_->cpu_time), 0.0);
  UsageSample sample{.time = std::chrono::system_clock::now(),
                     .busy_cores = cpu_millis / to_millis(reading.time - last_->time),
                     .disk = *disk};
  if (const std::optional<MemoryUse> memory = sandbox.lease().memory_use()) {
    sample.cache = std::min(memory->cache, memory->total);
    sample.memory = Bytes{memory->total.count - sample.cache.count};
  }
  history->add(sample);
  last_ = reading;
  next_sample_ = reading.time + usage_sample_interval;
}

}  // namespace mayfly
