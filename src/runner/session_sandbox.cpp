#include "runner/session_sandbox.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"

namespace mayfly {
namespace {

constexpr Millis check_interval = 200ms;
constexpr Millis sample_interval = 2s;
constexpr int max_failed_samples = 5;

}  // namespace

SessionSandbox::Turn::Turn(SessionSandbox& owner, const std::stop_token& stop)
    : owner_(owner),
      on_callers_stop_(stop, [this] { stop_.request_stop(); }),
      on_end_(owner.end_token(), [this] { stop_.request_stop(); }) {}

SessionSandbox::Turn::~Turn() {
  if (!is_sound()) owner_.end("its sandbox died, or its code would not stop");
  owner_.end_turn();
}

bool SessionSandbox::Turn::is_sound() const {
  return !sandbox().is_lost() && !owner_.kernel_has_ended();
}

SessionSandbox::SessionSandbox(Parts parts, SessionOptions options, const Limits& limits,
                               std::function<void(const std::string&)> on_end)
    : options_(std::move(options)),
      on_end_(std::move(on_end)),
      membership_(std::in_place, std::move(parts.group)),
      sandbox_(std::move(parts.sandbox)),
      kernel_(std::move(parts.kernel)),
      background_(limits),
      on_shutdown_(membership_->shutdown(), [this] { end("its runner is gone"); }),
      watcher_([this] { watch(); }) {}

SessionSandbox::~SessionSandbox() { end("it was closed"); }

Expected<std::unique_ptr<SessionSandbox::Turn>> SessionSandbox::take_turn(
    const std::stop_token& stop) {
  if (const auto reason = check_times()) end(*reason);
  std::unique_lock lock(mutex_);
  if (!changed_.wait(lock, stop, [this] { return !is_lent_ || !reason_.empty(); })) {
    return cancelled();
  }
  if (!reason_.empty()) {
    lock.unlock();
    return Failure(ended_error());
  }
  is_lent_ = true;
  ++turns_;
  last_change_ = Clock::now();
  lock.unlock();

  auto turn = std::make_unique<Turn>(*this, stop);
  if (!ran_out_of_memory()) return turn;
  end("it ran out of memory");
  return Failure(ended_error());
}

void SessionSandbox::end_turn() {
  const std::lock_guard lock(mutex_);
  const Deadline now = Clock::now();
  is_lent_ = false;
  lent_time_ += now - last_change_;
  last_change_ = now;
  changed_.notify_all();
}

void SessionSandbox::end(const std::string& reason) {
  {
    const std::lock_guard lock(mutex_);
    if (reason_.empty()) reason_ = reason;
  }
  ended_.request_stop();
  changed_.notify_all();
}

Error SessionSandbox::ended_error() const {
  const std::lock_guard lock(mutex_);
  return fail("session_ended", "the session has ended: " + reason_, "Open a new session.").value();
}

bool SessionSandbox::ran_out_of_memory() const {
  return sandbox_->lease().killed_for_memory(OomCheck::cached) == MemoryKill::yes;
}

std::optional<std::string> SessionSandbox::check_times() const {
  const std::lock_guard lock(mutex_);
  if (Clock::now() >= expires_at_) {
    return "it reached its maximum age of " + format_duration(options_.max_age);
  }
  if (!is_lent_ && Clock::now() >= last_change_ + options_.idle_timeout) {
    return "it was idle for " + format_duration(options_.idle_timeout);
  }
  return std::nullopt;
}

// What goes wrong during a call is left to that call, which gives its caller the better answer.
std::optional<std::string> SessionSandbox::check_idle_sandbox() {
  std::unique_lock lock(mutex_);
  if (is_lent_) return std::nullopt;
  const std::uint64_t turns_before = turns_;
  lock.unlock();

  std::optional<std::string> reason;
  if (ran_out_of_memory()) {
    reason = "it ran out of memory";
  } else if (!sandbox_->is_alive() || kernel_has_ended()) {
    reason = "its sandbox died";
  }

  lock.lock();
  return turns_ == turns_before ? reason : std::nullopt;
}

std::optional<std::string> SessionSandbox::check_background_cpu() {
  const auto cpu_time = sandbox_->lease().cpu_time(end_token());
  if (!cpu_time) {
    ++failed_samples_;
    if (failed_samples_ < max_failed_samples) return std::nullopt;
    return "its CPU time cannot be measured: " + cpu_time.error().message;
  }
  failed_samples_ = 0;

  std::unique_lock lock(mutex_);
  const Deadline now = Clock::now();
  const Clock::duration call_time = is_lent_ ? lent_time_ + (now - last_change_) : lent_time_;
  lock.unlock();
  background_.add({now, *cpu_time, call_time});
  if (background_.total_millis() <= to_millis(options_.background_cpu)) return std::nullopt;
  return fmt::format("its background work used more than {} of CPU time",
                     format_duration(options_.background_cpu));
}

void SessionSandbox::watch() {
  Deadline next_sample = Clock::now();
  while (sleep_for(check_interval, end_token())) {
    std::optional<std::string> reason = check_times();
    if (!reason) reason = check_idle_sandbox();
    if (!reason && Clock::now() >= next_sample) {
      reason = check_background_cpu();
      next_sample = Clock::now() + sample_interval;
    }
    if (reason) end(*reason);
  }
  release_sandbox();
}

void SessionSandbox::release_sandbox() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !is_lent_; });
  const std::string reason = reason_;
  lock.unlock();

  on_end_(reason);
  sandbox_->abandon();
  kernel_.reset();
  sandbox_.reset();
  membership_.reset();
}

}  // namespace mayfly
