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
#include "sandbox/sandbox.hpp"

namespace mayfly {

/// Owns a session's sandbox. It lends the sandbox to one call at a time, and ends the session when
/// it is idle, old, dead or busy in the background.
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

    [[nodiscard]] Sandbox& sandbox() const { return *owner_.sandbox_; }
    /// Null in a session whose language is not Python.
    [[nodiscard]] const Process* kernel() const { return owner_.kernel_.get(); }
    /// Whether the sandbox and its kernel can take another call.
    [[nodiscard]] bool is_sound() const;
    /// It is requested by the caller, or by the session's end.
    [[nodiscard]] std::stop_token stop() const { return stop_.get_token(); }

   private:
    SessionSandbox& owner_;
    std::stop_source stop_;
    StopCallback on_callers_stop_;
    StopCallback on_end_;
  };

  struct Parts {
    std::shared_ptr<Sandbox> sandbox;
    std::unique_ptr<Process> kernel;
    std::shared_ptr<SessionGroup> group;
  };

  /// `on_end` gets the reason, once, on another thread.
  SessionSandbox(Parts parts, SessionOptions options, const Limits& limits,
                 std::function<void(const std::string&)> on_end);
  /// Ends the session, and waits until the sandbox has been handed over for removal.
  ~SessionSandbox();
  SessionSandbox(const SessionSandbox&) = delete;
  SessionSandbox& operator=(const SessionSandbox&) = delete;

  /// Waits for the call that is under way. Fails with "session_ended" or "cancelled".
  [[nodiscard]] Expected<std::unique_ptr<Turn>> take_turn(const std::stop_token& stop);

  /// The first reason that is given is the one that is kept.
  void end(const std::string& reason);
  [[nodiscard]] bool has_ended() const { return ended_.stop_requested(); }
  [[nodiscard]] std::stop_token end_token() const { return ended_.get_token(); }
  /// The error "session_ended", with the reason.
  [[nodiscard]] Error ended_error() const;

 private:
  /// Each of these three gives a reason to end the session, if there is one.
  [[nodiscard]] std::optional<std::string> check_times() const;
  [[nodiscard]] std::optional<std::string> check_idle_sandbox();
  [[nodiscard]] std::optional<std::string> check_background_cpu();

  [[nodiscard]] bool ran_out_of_memory() const;
  [[nodiscard]] bool kernel_has_ended() const { return kernel_ && kernel_->has_ended(); }
  void end_turn();
  void watch();
  void release_sandbox();

  const SessionOptions options_;
  const std::function<void(const std::string&)> on_end_;
  const Deadline expires_at_ = Clock::now() + options_.max_age;

  // The watching thread resets these three, once the session has ended and no turn is left.
  std::optional<SessionGroup::Membership> membership_;
  std::shared_ptr<Sandbox> sandbox_;
  std::unique_ptr<Process> kernel_;

  // Only the watching thread uses these two.
  BackgroundMeter background_;
  int failed_samples_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::stop_source ended_;
  std::string reason_;
  bool is_lent_ = false;
  std::uint64_t turns_ = 0;
  Deadline last_change_ = Clock::now();  // when the latest turn began or ended
  Clock::duration lent_time_{};          // the sum of the turns that have ended

  StopCallback on_shutdown_;
  std::jthread watcher_;
};

}  // namespace mayfly
