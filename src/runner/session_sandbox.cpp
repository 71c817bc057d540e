#include "runner/session_sandbox.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/fail.hpp"

namespace mayfly {
namespace {

// Says why a sandbox that no call is using can take no more, if that is so.
std::optional<std::string> find_death(const KernelSandbox& live) {
  Sandbox& sandbox = live.sandbox();
  if (sandbox.lease().killed_for_memory(OomCheck::cached) == MemoryKill::yes) {
    return "it ran out of memory";
  }
  if (!sandbox.is_alive() || !live.is_sound()) return "its sandbox died";
  return std::nullopt;
}

}  // namespace

SessionSandbox::Turn::Turn(SessionSandbox& owner, const std::stop_token& stop)
    : owner_(owner),
      on_callers_stop_(stop, [this] { stop_.request_stop(); }),
      on_end_(owner.end_token(), [this] { stop_.request_stop(); }) {}

SessionSandbox::Turn::~Turn() {
  while (true) {
    if (live_ && !live_->is_sound()) lose_sandbox("its sandbox died, or its code would not stop");
    // The sandbox must be gone by the time that the session's runner is let go.
    live_.reset();
    if (owner_.end_turn_unless_save_is_due()) return;
    live_ = owner_.current();
    if (live_) save_workspace();
  }
}

// A caller that hangs up must not cut this short, because the supervisor sends each change once.
void SessionSandbox::Turn::save_workspace() {
  if (!owner_.workspace_ || !live_->is_sound()) return;
  if (owner_.workspace_->update(live_->sandbox(), owner_.end_token())) return;
  lose_sandbox("the last changes to its files could not be saved");
}

void SessionSandbox::Turn::save_uploads(const std::vector<File>& files) {
  if (owner_.workspace_) owner_.workspace_->add(files);
}

void SessionSandbox::Turn::lose_sandbox(const std::string& reason) { owner_.lose(live_, reason); }

void SessionSandbox::Turn::report_restart(Result& result) {
  const std::lock_guard lock(owner_.mutex_);
  if (owner_.is_loss_reported_) return;
  owner_.is_loss_reported_ = true;
  result.restarted = true;
  result.warnings.push_back(
      fmt::format("the session has restarted, because {}: its variables are gone, and its "
                  "workspace is as the last finished run or upload left it",
                  owner_.loss_));
  const bool is_restored = owner_.live_ != nullptr;
  const std::string omissions =
      is_restored ? owner_.unreported_omissions_ : owner_.workspace_->describe_omissions();
  if (!omissions.empty()) result.warnings.push_back(omissions);
}

SessionSandbox::Share::Share(SessionSandbox& owner, std::shared_ptr<KernelSandbox> live)
    : owner_(owner), live_(std::move(live)) {
  ++owner_.shares_;
  owner_.foreground_.begin_use();
  owner_.activity_.note_use();
}

SessionSandbox::Share::~Share() {
  // The sandbox must be gone by the time that the session's runner is let go.
  live_.reset();
  const std::lock_guard lock(owner_.mutex_);
  if (earlier_overruns_) {
    --owner_.background_shares_;
  } else {
    owner_.foreground_.end_use();
  }
  --owner_.shares_;
  owner_.changed_.notify_all();
}

void SessionSandbox::Share::move_to_background() {
  if (earlier_overruns_) return;
  const std::lock_guard lock(owner_.mutex_);
  earlier_overruns_ = owner_.overruns_;
  ++owner_.background_shares_;
  owner_.had_background_share_ = true;
  owner_.foreground_.end_use();
}

std::optional<std::string> SessionSandbox::Share::find_reason_to_stop() const {
  const std::lock_guard lock(owner_.mutex_);
  if (!earlier_overruns_ || *earlier_overruns_ == owner_.overruns_) return std::nullopt;
  return "the session's " + describe_overrun(owner_.options_);
}

void SessionSandbox::Share::save_workspace() {
  if (!owner_.options_.restart) return;
  {
    const std::lock_guard lock(owner_.mutex_);
    owner_.is_save_due_ = true;
    if (owner_.is_lent_) return;
    owner_.begin_turn();
  }
  const Turn saves_as_it_ends(owner_, {});
}

SessionSandbox::SessionSandbox(std::shared_ptr<KernelSandbox> first,
                               std::shared_ptr<SessionGroup> group, SessionOptions options,
                               const PolicySpec& policy, Hooks hooks)
    : options_(std::move(options)),
      hooks_(std::move(hooks)),
      runtime_(first->sandbox().spec().runtime.name),
      membership_(std::in_place, std::move(group)),
      workspace_(options_.restart ? std::optional(WorkspaceCopy(policy.filesystem.workspace))
                                  : std::nullopt),
      background_(policy.limits),
      live_(std::move(first)),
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
  begin_turn();
  lock.unlock();

  auto turn = std::make_unique<Turn>(*this, stop);
  turn->live_ = current();
  if (turn->live_) {
    const std::optional<std::string> death = find_death(*turn->live_);
    if (!death) return turn;
    turn->lose_sandbox(*death);
    turn->live_.reset();
  }
  if (has_ended()) return Failure(ended_error());
  auto next = restart(turn->stop());
  if (has_ended()) return Failure(ended_error());
  if (!next) return failure(next);
  turn->live_ = std::move(*next);
  return turn;
}

Expected<std::unique_ptr<SessionSandbox::Share>> SessionSandbox::share(
    const std::stop_token& stop) {
  if (const auto reason = check_times()) end(*reason);
  std::unique_ptr<Share> share;
  {
    const std::lock_guard lock(mutex_);
    if (live_ && reason_.empty()) share = std::make_unique<Share>(*this, live_);
  }
  if (share && !find_death(*share->live_)) return share;
  share.reset();

  const auto turn = take_turn(stop);
  if (!turn) return failure(turn);
  const std::lock_guard lock(mutex_);
  return std::make_unique<Share>(*this, (*turn)->live_);
}

std::shared_ptr<KernelSandbox> SessionSandbox::current() const {
  const std::lock_guard lock(mutex_);
  return live_;
}

void SessionSandbox::lose(const std::shared_ptr<KernelSandbox>& lost, const std::string& reason) {
  if (!options_.restart) {
    end(reason);
    return;
  }
  lost->sandbox().abandon();
  const std::lock_guard lock(mutex_);
  if (live_ != lost) return;
  live_.reset();
  loss_ = reason;
  is_loss_reported_ = false;
}

Expected<std::shared_ptr<KernelSandbox>> SessionSandbox::restart(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::string loss = loss_;
  lock.unlock();
  const auto lifetime = std::chrono::ceil<Millis>(expires_at_ - Clock::now());
  auto next = hooks_.start_another(loss, lifetime, stop);
  if (!next) return next;
  // The files come after the kernel has started, so that it imports none of them.
  unreported_omissions_ = workspace_->describe_omissions();
  const auto restored = workspace_->restore((*next)->sandbox(), stop);
  if (!restored) {
    if (!stop.stop_requested()) {
      end(loss + ", and its workspace could not be restored: " + restored.error().message);
    }
    return failure(restored);
  }
  lock.lock();
  live_ = *next;
  return next;
}

void SessionSandbox::begin_turn() {
  is_lent_ = true;
  ++turns_;
  activity_.begin_use();
  foreground_.begin_use();
}

bool SessionSandbox::end_turn_unless_save_is_due() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_save_due_, false)) return false;
  is_lent_ = false;
  activity_.end_use();
  foreground_.end_use();
  changed_.notify_all();
  return true;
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

std::optional<std::string> SessionSandbox::check_times() const {
  return find_passed_time_limit(options_, expires_at_, activity_.idle_time());
}

// What goes wrong during a call is left to that call, which gives its caller the better answer.
void SessionSandbox::check_idle_sandbox() {
  std::unique_lock lock(mutex_);
  if (is_lent_ || !live_) return;
  const std::shared_ptr<KernelSandbox> live = live_;
  const std::uint64_t turns_before = turns_;
  lock.unlock();

  const std::optional<std::string> death = find_death(*live);
  lock.lock();
  const bool stayed_idle = turns_ == turns_before;
  lock.unlock();
  if (death && stayed_idle) lose(live, *death);
}

std::optional<std::string> SessionSandbox::check_background_cpu() {
  const std::shared_ptr<KernelSandbox> live = current();
  if (!live) return std::nullopt;
  if (sampled_.lock() != live) {
    sampled_ = live;
    background_.change_sandbox();
  }
  const auto cpu_time = live->sandbox().lease().cpu_time(end_token());
  if (!cpu_time) return failed_samples_.add(cpu_time.error());
  failed_samples_.clear();

  const BackgroundMeter::Sample sample{Clock::now(), *cpu_time, foreground_.used_time()};
  background_.add(sample);
  usage_.add(sample, live->sandbox(), end_token());
  const std::lock_guard lock(mutex_);
  const bool had_process = std::exchange(had_background_share_, background_shares_ > 0);
  if (background_.total_millis() <= to_millis(options_.background_cpu)) return std::nullopt;
  if (!had_process) return "its " + describe_overrun(options_);
  // Processes are the likely cause, and ending them costs the caller less than the session would.
  // Each has passed the caller's rate, so this gives no caller CPU time without bound.
  ++overruns_;
  background_.clear_total();
  return std::nullopt;
}

void SessionSandbox::watch() {
  Deadline next_sample = Clock::now();
  while (sleep_for(session_check_interval, end_token())) {
    std::optional<std::string> reason = check_times();
    if (!reason) check_idle_sandbox();
    if (!reason && !has_ended() && Clock::now() >= next_sample) {
      reason = check_background_cpu();
      next_sample = Clock::now() + cpu_sample_interval;
    }
    if (reason) end(*reason);
  }
  release_sandbox();
}

void SessionSandbox::release_sandbox() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !is_lent_ && shares_ == 0; });
  const std::string reason = reason_;
  std::shared_ptr<KernelSandbox> last = std::move(live_);
  lock.unlock();

  hooks_.on_end(reason);
  last.reset();
  workspace_.reset();
  membership_.reset();
}

}  // namespace mayfly
