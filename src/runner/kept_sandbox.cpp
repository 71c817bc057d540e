#include "runner/kept_sandbox.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"

namespace mayfly {
namespace {

constexpr Millis look_every = 200ms;
constexpr Millis sample_every = 2s;
constexpr int max_failed_samples = 5;
// What a runtime may use for itself while the guest sleeps, as a share of one core.
constexpr double idle_share = 0.02;

}  // namespace

KeptSandbox::Turn::Turn(KeptSandbox& kept, const std::stop_token& stop)
    : kept_(kept),
      from_caller_(stop, [this] { source_.request_stop(); }),
      from_end_(kept.ended(), [this] { source_.request_stop(); }) {
  sandbox().channel.restart();
}

KeptSandbox::Turn::~Turn() {
  sandbox().channel.drop_queued();
  if (!sandbox().finished) kept_.end("its sandbox died, or its code would not stop");
  const std::lock_guard lock(kept_.mutex_);
  kept_.lent_ = false;
  kept_.last_used_ = Clock::now();
  kept_.lent_time_ += kept_.last_used_ - start_;
  kept_.changed_.notify_all();
}

KeptSandbox::KeptSandbox(std::unique_ptr<Sandbox> sandbox, SessionOptions options,
                         const Limits& limits, std::function<void(const std::string&)> on_end)
    : options_(std::move(options)),
      // A brief run can use more cores than its quota, which counts over tenths of a second.
      cores_(static_cast<double>(limits.nano_cpus) / nano_per_cpu + 1),
      on_end_(std::move(on_end)),
      sandbox_(std::move(sandbox)) {}

Expected<std::unique_ptr<KeptSandbox::Turn>> KeptSandbox::take_turn(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [&] { return !lent_ || !reason_.empty(); })) return cancelled();
  if (const std::string reason = reason_to_end(); !reason.empty()) {
    lock.unlock();
    end(reason);
    return Failure(ended_error());
  }
  lent_ = true;
  last_used_ = Clock::now();
  return std::make_unique<Turn>(*this, stop);
}

void KeptSandbox::end(const std::string& reason) {
  if (const std::lock_guard lock(mutex_); reason_.empty()) reason_ = reason;
  ended_.request_stop();
  changed_.notify_all();
}

bool KeptSandbox::is_let_go() const {
  const std::lock_guard lock(mutex_);
  return sandbox_ == nullptr;
}

void KeptSandbox::wait_until_let_go() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return sandbox_ == nullptr; });
}

Error KeptSandbox::ended_error() const {
  const std::lock_guard lock(mutex_);
  return {"session_ended", "the session has ended: " + reason_, "Open a new session.", false};
}

// With the lock held.
std::string KeptSandbox::reason_to_end() {
  if (!reason_.empty()) return reason_;
  if (Clock::now() >= expires_)
    return "it reached its maximum age of " + format_duration(options_.max_age);
  if (lent_) return {};
  if (Clock::now() >= last_used_ + options_.idle_timeout)
    return "it was idle for " + format_duration(options_.idle_timeout);
  if (sandbox_->lease->killed_for_memory(OomCheck::cached) == MemoryKill::yes)
    return "it ran out of memory";
  return {};
}

std::string KeptSandbox::measure_background() {
  const auto cpu = sandbox_->lease->cpu_time(ended());
  failed_samples_ = cpu ? 0 : failed_samples_ + 1;
  if (failed_samples_ >= max_failed_samples)
    return "its CPU time cannot be measured: " + cpu.error().message;
  if (!cpu) return {};
  const std::lock_guard lock(mutex_);
  const Sample now{Clock::now(), *cpu, lent_time_ + (lent_ ? Clock::now() - last_used_ : 0s)};
  if (const auto last = std::exchange(sample_, now)) {
    const double allowed = to_millis(now.lent_time - last->lent_time) * cores_ +
                           to_millis(now.time - last->time) * idle_share;
    background_ms_ += std::max(0.0, to_millis(now.cpu - last->cpu) - allowed);
  }
  if (background_ms_ <= to_millis(options_.background_cpu)) return {};
  return fmt::format("its background work used more than {} of CPU time",
                     format_duration(options_.background_cpu));
}

void KeptSandbox::watch() {
  std::string reason;
  for (Deadline next_sample = Clock::now(); reason.empty();) {
    sleep_for(look_every, ended());
    {
      const std::lock_guard lock(mutex_);
      reason = reason_to_end();
      if (reason.empty() && !lent_ && !is_alive(*sandbox_)) reason = "its sandbox died";
    }
    if (!reason.empty() || Clock::now() < next_sample) continue;
    reason = measure_background();
    next_sample = Clock::now() + sample_every;
  }
  end(reason);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !lent_; });
  on_end_(reason_);
  sandbox_.reset();
  changed_.notify_all();
}

}  // namespace mayfly
