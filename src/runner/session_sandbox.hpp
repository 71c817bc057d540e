#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "mayfly/session.hpp"
#include "runner/background_meter.hpp"
#include "runner/session_group.hpp"
#include "runner/session_limits.hpp"
#include "runner/session_start.hpp"
#include "runner/usage_meter.hpp"
#include "runner/use_clock.hpp"
#include "runner/workspace_copy.hpp"

namespace mayfly {

/// Owns a session's sandbox. It lends the sandbox to one call at a time, and shares it with the
/// session's processes. It ends the session when that is idle, old or busy in the background. A
/// sandbox that dies ends the session too. With `restart`, it is removed instead, and the next call
/// starts another one with the same workspace.
///
/// Thread-safe. Its lock is never held during I/O, so `end` and `has_ended` return at once.
class SessionSandbox {
  using StopCallback = std::stop_callback<std::function<void()>>;

 public:
  /// One call's use of the sandbox.
  class Turn {
   public:
    Turn(SessionSandbox& owner, const std::stop_token& stop);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    [[nodiscard]] const KernelSandbox& live() const { return *live_; }
    /// It is requested by the caller, or by the session's end.
    [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }

    /// With `restart`, this brings the host's copy of the workspace up to date, or else loses the
    /// sandbox.
    void save_workspace();
    /// With `restart`, this keeps the files that came with a run which has cost the sandbox.
    void save_uploads(const std::vector<File>& files);
    void lose_sandbox(const std::string& reason);
    /// Tells the result of a lost sandbox that no earlier result has been told of.
    void report_restart(Result& result);

   private:
    friend class SessionSandbox;
    SessionSandbox& owner_;
    std::shared_ptr<KernelSandbox> live_;
    std::stop_source stop_;
    StopCallback on_callers_stop_;
    StopCallback on_end_;
  };

  /// One process's use of the sandbox, beside the turns. One thread uses it at a time, except for
  /// `sandbox`. Its holder must let it go once the sandbox is lost or the session has ended.
  class Share {
   public:
    /// The caller holds the owner's mutex.
    Share(SessionSandbox& owner, std::shared_ptr<KernelSandbox> live);
    ~Share();
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

    [[nodiscard]] Sandbox& sandbox() const { return live_->sandbox(); }
    /// Until this is called, the sandbox's CPU time counts as it does during a turn.
    void move_to_background();
    /// Gives a reason once the background work has passed its limit with this share in it.
    [[nodiscard]] std::optional<std::string> find_reason_to_stop() const;
    /// Like Turn::save_workspace. If a call has the turn, it is done as that turn ends.
    void save_workspace();

   private:
    friend class SessionSandbox;
    SessionSandbox& owner_;
    std::shared_ptr<KernelSandbox> live_;
    std::optional<std::uint64_t> earlier_overruns_;  // It is set in the background.
  };

  struct Hooks {
    /// Starts a sandbox in the place of one that was lost for that reason. It is called in a turn.
    std::function<Expected<std::shared_ptr<KernelSandbox>>(const std::string& loss, Millis lifetime,
                                                           const std::stop_token& stop)>
        start_another;
    /// Gets the reason for the session's end, once, on another thread.
    std::function<void(const std::string&)> on_end;
  };

  SessionSandbox(std::shared_ptr<KernelSandbox> first, std::shared_ptr<SessionGroup> group,
                 SessionOptions options, const PolicySpec& policy, Hooks hooks);
  /// Ends the session, and waits until the sandbox has been handed over for removal.
  ~SessionSandbox();
  SessionSandbox(const SessionSandbox&) = delete;
  SessionSandbox& operator=(const SessionSandbox&) = delete;

  /// Waits for the call that is under way. Fails with "session_ended" or "cancelled", or with
  /// the reason why a new sandbox could not be started. A later call then tries again.
  [[nodiscard]] Expected<std::unique_ptr<Turn>> take_turn(const std::stop_token& stop);
  /// Fails as take_turn does. It waits for the turn only if a new sandbox must be started.
  [[nodiscard]] Expected<std::unique_ptr<Share>> share(const std::stop_token& stop);
  /// The session is idle while this has no use. Each turn is one.
  [[nodiscard]] UseClock& activity() { return activity_; }

  /// The first reason that is given is the one that is kept.
  void end(const std::string& reason);
  [[nodiscard]] bool has_ended() const { return ended_.stop_requested(); }
  [[nodiscard]] std::stop_token end_token() const { return ended_.get_token(); }
  /// The error "session_ended", with the reason.
  [[nodiscard]] Error ended_error() const;
  [[nodiscard]] UsageMeter& usage() { return usage_; }
  /// The runtime of the session's first sandbox.
  [[nodiscard]] const std::string& runtime() const { return runtime_; }

 private:
  /// Each of these two gives a reason to end the session, if there is one.
  [[nodiscard]] std::optional<std::string> check_times() const;
  [[nodiscard]] std::optional<std::string> check_background_cpu();
  void check_idle_sandbox();

  [[nodiscard]] std::shared_ptr<KernelSandbox> current() const;
  /// This does nothing if that sandbox has been given up already.
  void lose(const std::shared_ptr<KernelSandbox>& lost, const std::string& reason);
  [[nodiscard]] Expected<std::shared_ptr<KernelSandbox>> restart(const std::stop_token& stop);
  /// The caller holds the mutex.
  void begin_turn();
  [[nodiscard]] bool end_turn_unless_save_is_due();
  void watch();
  void release_sandbox();

  const SessionOptions options_;
  const Hooks hooks_;
  const std::string runtime_;
  const Deadline expires_at_ = Clock::now() + options_.max_age;

  // The watching thread resets this, once the session has ended and no turn is left.
  std::optional<SessionGroup::Membership> membership_;

  // Only the call that has the turn uses these two, until the session has ended.
  std::optional<WorkspaceCopy> workspace_;  // It is kept only with `restart`.
  std::string unreported_omissions_;

  // Only the watching thread uses these three.
  std::weak_ptr<KernelSandbox> sampled_;
  BackgroundMeter background_;
  FailedSamples failed_samples_;

  UsageMeter usage_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::stop_source ended_;
  std::string reason_;
  std::shared_ptr<KernelSandbox> live_;  // It is null between a loss and the restart.
  std::string loss_;                     // why the last sandbox was lost
  bool is_loss_reported_ = true;
  bool is_lent_ = false;
  std::uint64_t turns_ = 0;
  bool is_save_due_ = false;
  int shares_ = 0;
  int background_shares_ = 0;
  bool had_background_share_ = false;  // at any time since the last sample of the CPU time
  std::uint64_t overruns_ = 0;         // how often the shares in the background were told to stop

  UseClock activity_;
  UseClock foreground_;  // The turns use it, and the shares that are not in the background.

  StopCallback on_shutdown_;
  std::jthread watcher_;
};

}  // namespace mayfly
