#include "runner/background_meter.hpp"

#include <algorithm>

namespace mayfly {
namespace {

// A runtime may use this share of one core for itself while the guest sleeps.
constexpr double idle_share = 0.02;

}  // namespace

// A quota counts over tenths of a second, so a brief call can use more cores than it allows. One
// more core covers that.
BackgroundMeter::BackgroundMeter(const Limits& limits)
    : cores_of_a_call_(static_cast<double>(limits.nano_cpus) / nano_per_cpu + 1) {}

void BackgroundMeter::add(const Sample& sample) {
  if (last_) {
    const double used = to_millis(sample.cpu_time - last_->cpu_time);
    const double for_calls = to_millis(sample.call_time - last_->call_time) * cores_of_a_call_;
    const double for_runtime = to_millis(sample.time - last_->time) * idle_share;
    total_millis_ += std::max(0.0, used - for_calls - for_runtime);
  }
  last_ = sample;
}

}  // namespace mayfly
