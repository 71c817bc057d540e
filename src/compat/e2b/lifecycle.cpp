#include "compat/e2b/lifecycle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "base/scope_exit.hpp"
#include "base/units.hpp"

namespace mayfly::compat::e2b {
namespace {

using service::PauseCause;

// An automatic pause starts this long before the session's maximum age, which would lose the files.
Millis time_for_last_pause(Millis max_age) { return std::min<Millis>(1min, max_age / 4); }

Bytes size_of_settings(const SandboxSettings& settings) {
  // About what a map's entry costs beside its texts.
  constexpr std::int64_t overhead = 128;
  Bytes size;
  for (const Fields* fields : {&settings.metadata, &settings.session.env}) {
    for (const auto& [name, value] : *fields)
      size.count += std::ssize(name) + std::ssize(value) + overhead;
  }
  return size;
}

Failure sandbox_is_paused() {
  return fail("session_ended", "the sandbox is paused", "Connect to it, which resumes it.");
}

}  // namespace

Failure sandbox_not_found() {
  return fail("session_ended", "the sandbox was not found: it has ended, or is another key's", "");
}

Lifecycle::Lifecycle(Service& service, const SessionHandle& first, SandboxSettings settings)
    : service_(service),
      id_(first->id()),
      owner_(first->owner()),
      policy_(first->policy()),
      settings_(std::move(settings)),
      auto_pause_(settings_.auto_pause) {
  start_running(first, settings_.timeout_seconds);
}

void Lifecycle::start_running(const SessionHandle& session, double seconds) {
  const auto state = std::make_shared<SandboxState>();
  state->network = settings_.network;
  Service::record_usage(*session, usage_);
  running_ = Sandbox{.session = session, .state = state};
  policy_ = session->policy();
  set_end(after(seconds));
}

Deadline Lifecycle::after(double seconds) const {
  return Clock::now() + clamp_time(seconds, settings_.session.max_age).value_or(0ms);
}

void Lifecycle::set_end(Deadline wanted) {
  service::OpenSession& session = *running_->session;
  const Millis max_age = settings_.session.max_age;
  const Millis margin = auto_pause_ ? time_for_last_pause(max_age) : 0ms;
  ends_at_ = std::min(wanted, session.opened_at() + max_age - margin);
  session.set_ends_at(auto_pause_ ? Deadline::max() : ends_at_);
  next_pause_try_ = ends_at_;
  pause_error_.clear();
}

Policy Lifecycle::policy() const {
  const Lock lock(mutex_);
  return policy_;
}

Lifecycle::Status Lifecycle::status() const {
  const Lock lock(mutex_);
  return {.is_paused = paused_ != nullptr,
          .ends_at = started_at_ + (ends_at_ - created_at_),
          .auto_pause = auto_pause_,
          .pause_error = pause_error_};
}

// Takes the lock at a moment when the sandbox is either running or paused.
Expected<Lifecycle::Lock> Lifecycle::lock_when_settled(service::Caller& caller) {
  while (true) {
    Lock lock(mutex_);
    if (has_ended()) return sandbox_not_found();
    if (!is_changing_) return lock;
    lock.unlock();
    if (const auto waited = service_.wait_at(one_change_, caller); !waited) return failure(waited);
  }
}

Expected<Sandbox> Lifecycle::enter(service::Caller& caller, Wake wake) {
  while (true) {
    auto lock = lock_when_settled(caller);
    if (!lock) return failure(lock);
    if (running_) return *running_;
    if (!settings_.auto_resume || wake == Wake::no || wake_ == Wake::no) return sandbox_is_paused();
    lock->unlock();
    // As in E2B, a short first timeout does not apply again.
    const double seconds = std::max(settings_.timeout_seconds, default_timeout_seconds);
    if (const auto resumed = resume(caller, seconds); !resumed) return failure(resumed);
  }
}

Expected<void> Lifecycle::set_timeout(service::Caller& caller, double seconds) {
  const auto lock = lock_when_settled(caller);
  if (!lock) return failure(lock);
  if (!running_) return sandbox_is_paused();
  set_end(after(seconds));
  return {};
}

void Lifecycle::set_auto_pause(bool enabled) {
  const Lock lock(mutex_);
  auto_pause_ = enabled;
  if (running_) set_end(ends_at_);
}

Expected<bool> Lifecycle::connect(service::Caller& caller, double seconds) {
  auto lock = lock_when_settled(caller);
  if (!lock) return failure(lock);
  if (running_) {
    set_end(std::max(ends_at_, after(seconds)));
    return false;
  }
  lock->unlock();
  return resume(caller, seconds);
}

// Returns false if another call has resumed the sandbox first.
Expected<bool> Lifecycle::resume(service::Caller& caller, double seconds) {
  const auto change = service_.wait_at(one_change_, caller);
  if (!change) return failure(change);
  Lock lock(mutex_);
  if (has_ended()) return sandbox_not_found();
  if (running_) {
    set_end(std::max(ends_at_, after(seconds)));
    return false;
  }
  const service::PausedHandle paused = paused_;
  is_changing_ = true;
  lock.unlock();
  const ScopeExit finish([this] { finish_change(); });

  const auto session = service_.resume_session(caller, *paused, settings_.session);
  if (!session) return failure(session);
  const Lock second_lock(mutex_);
  if (has_ended()) {
    (*session)->close();
    return sandbox_not_found();
  }
  paused_.reset();
  start_running(*session, seconds);
  return true;
}

void Lifecycle::finish_change() {
  const Lock lock(mutex_);
  is_changing_ = false;
  if (running_ && !auto_pause_) running_->session->set_ends_at(ends_at_);
}

Expected<void> Lifecycle::pause(service::Caller& caller, Wake wake) {
  return try_pause(caller, PauseCause::request, wake);
}

Expected<void> Lifecycle::try_pause(service::Caller& caller, PauseCause cause, Wake wake) {
  const auto change = service_.wait_at(one_change_, caller);
  if (!change) return failure(change);
  Lock lock(mutex_);
  if (has_ended()) return sandbox_not_found();
  if (paused_) return fail("already_paused", "the sandbox is already paused", "");
  // This copy makes sure that the session is destroyed outside the lock.
  const Sandbox sandbox = *running_;
  lock.unlock();

  auto ticket = service_.admit_pause(caller, sandbox.session, cause);
  if (!ticket) return failure(ticket);
  lock.lock();
  const bool was_extended = cause == PauseCause::timeout && Clock::now() < ends_at_;
  is_changing_ = !was_extended;
  // The timeout must not end the session while its files are on their way out.
  if (is_changing_) sandbox.session->set_ends_at(Deadline::max());
  lock.unlock();
  if (was_extended) return {};
  const ScopeExit finish([this] { finish_change(); });

  const auto paused =
      service_.pause_session(std::move(*ticket), cause, size_of_settings(settings_));
  if (!paused) return failure(paused);
  Lock second_lock(mutex_);
  if (has_ended()) {
    second_lock.unlock();
    service_.record_discard(**paused, "it was killed");
    return sandbox_not_found();
  }
  running_.reset();
  paused_ = *paused;
  wake_ = wake;
  ends_at_ = Clock::now() + service_.pause_limits().max_age;
  pause_error_.clear();
  return {};
}

bool Lifecycle::is_pause_due() const {
  const Lock lock(mutex_);
  return running_ && auto_pause_ && Clock::now() >= next_pause_try_;
}

void Lifecycle::pause_at_timeout(const std::stop_token& stop) {
  const std::unique_ptr<service::Caller> caller = service_.caller_for(owner_, stop);
  const auto paused = try_pause(*caller, PauseCause::timeout, Wake::if_enabled);
  if (paused || stop.stop_requested()) return;
  Error error = paused.error();
  const std::string text = error_text(error);

  Lock lock(mutex_);
  if (!running_ || Clock::now() < ends_at_) return;
  // A try that gets as far as the files stops the sandbox's processes for a moment.
  const Millis long_delay = time_for_last_pause(settings_.session.max_age) / 2;
  next_pause_try_ = Clock::now() + (error.retryable ? 1s : long_delay);
  const bool is_news = std::exchange(pause_error_, text) != text;
  lock.unlock();
  if (!is_news) return;
  error.message =
      fmt::format("the sandbox {} was not paused at its timeout: {}", id_, error.message);
  log::warn(error.message);
  service_.record_failure(*caller, error);
}

bool Lifecycle::check_alive() {
  Lock lock(mutex_);
  if (has_ended()) return false;
  if (is_changing_) return true;
  if (paused_ && service_.has_ended(owner_)) {
    end(std::move(lock), service::key_has_ended);
    return false;
  }
  const bool is_alive = running_ ? running_->session->check_alive() : Clock::now() < ends_at_;
  if (is_alive) return true;
  end(std::move(lock), "it was paused for " + format_duration(service_.pause_limits().max_age));
  return false;
}

void Lifecycle::end(const std::string& reason) { end(Lock(mutex_), reason); }

void Lifecycle::end(Lock lock, const std::string& reason) {
  const std::optional<Sandbox> running = std::exchange(running_, std::nullopt);
  const service::PausedHandle paused = std::exchange(paused_, nullptr);
  lock.unlock();
  if (running) running->session->close();
  if (paused) service_.record_discard(*paused, reason);
}

}  // namespace mayfly::compat::e2b
