#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "base/gate.hpp"
#include "compat/e2b/sandbox.hpp"
#include "sandbox/usage.hpp"

namespace mayfly::compat::e2b {

/// The seconds that a sandbox lasts if its client names no timeout.
constexpr double default_timeout_seconds = 300;

/// What a sandbox was created with. A pause keeps all of it.
struct SandboxSettings {
  std::string token;
  std::string template_id;
  Fields metadata;
  SessionOptions session;
  double timeout_seconds = default_timeout_seconds;
  bool network = true;
  bool auto_pause = false;
  bool auto_resume = false;
};

/// Fails with "session_ended".
[[nodiscard]] Failure sandbox_not_found();

/// One of E2B's sandboxes, from its creation to its end. While it runs it is a session, and while
/// it is paused it is that session's files. Each resume opens a new session, and the sandbox keeps
/// the id of the first.
///
/// Thread-safe. One pause or resume is under way at a time, and the calls that can fail wait for
/// it. Once the sandbox has ended, they fail with "session_ended".
class Lifecycle {
 public:
  using WallTime = std::chrono::system_clock::time_point;
  struct Status {
    bool is_paused = false;
    WallTime ends_at;  ///< When it times out, or when its paused files are discarded.
    bool auto_pause = false;
    std::string pause_error;  ///< Why it is still running past its timeout, if it is.
  };

  /// Whether a call into a paused sandbox may resume it, where the sandbox has `autoResume`.
  enum class Wake { no, if_enabled };

  Lifecycle(Service& service, const SessionHandle& first, SandboxSettings settings);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const service::Key& owner() const { return owner_; }
  /// The policy of the latest session. A sandbox is resumed under the policy of that time.
  [[nodiscard]] Policy policy() const;
  [[nodiscard]] const SandboxSettings& settings() const { return settings_; }
  [[nodiscard]] const UsageHistory& usage() const { return *usage_; }
  [[nodiscard]] Deadline created_at() const { return created_at_; }
  [[nodiscard]] WallTime started_at() const { return started_at_; }
  [[nodiscard]] Status status() const;

  /// Gives the running sandbox to a call into it.
  [[nodiscard]] Expected<Sandbox> enter(service::Caller& caller, Wake wake);
  /// A paused sandbox has no timeout, and this fails for it.
  [[nodiscard]] Expected<void> set_timeout(service::Caller& caller, double seconds);
  /// Resumes the sandbox if it is paused, and tells whether it was. A running sandbox lasts for at
  /// least that long.
  [[nodiscard]] Expected<bool> connect(service::Caller& caller, double seconds);
  void set_auto_pause(bool enabled);

  /// Fails with "already_paused", or as Service::pause_session does. `wake` applies to this pause.
  [[nodiscard]] Expected<void> pause(service::Caller& caller, Wake wake);
  /// Whether the sandbox has `autoPause`, and it is time for `pause_at_timeout`.
  [[nodiscard]] bool is_pause_due() const;
  /// If this cannot pause the sandbox, it reports why. The sandbox then runs on until the next try.
  void pause_at_timeout(const std::stop_token& stop);

  /// Ends the sandbox if its time is up or its session has ended, and tells whether it lives on.
  [[nodiscard]] bool check_alive();
  /// Closes its session, or discards its paused files for that reason.
  void end(const std::string& reason);

 private:
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] Expected<Lock> lock_when_settled(service::Caller& caller);
  [[nodiscard]] Expected<void> try_pause(service::Caller& caller, service::PauseCause cause,
                                         Wake wake);
  [[nodiscard]] Expected<bool> resume(service::Caller& caller, double seconds);
  void finish_change();
  void end(Lock lock, const std::string& reason);

  // These need the mutex.
  void start_running(const SessionHandle& session, double seconds);
  void set_end(Deadline wanted);
  [[nodiscard]] Deadline after(double seconds) const;
  [[nodiscard]] bool has_ended() const { return !running_ && !paused_; }

  Service& service_;
  const std::string id_;
  const service::Key owner_;
  Policy policy_;  // It is guarded by the mutex.
  const SandboxSettings settings_;
  const std::shared_ptr<UsageHistory> usage_ = std::make_shared<UsageHistory>();
  // These are one moment on two clocks. Every time that a client sees is counted from it, and so is
  // the same at each read.
  const Deadline created_at_ = Clock::now();
  const WallTime started_at_ = std::chrono::system_clock::now();

  Gate one_change_{1};  // A pause or a resume holds this from its start.

  mutable std::mutex mutex_;  // It is never held during I/O.
  std::optional<Sandbox> running_;
  service::PausedHandle paused_;
  bool is_changing_ = false;  // The files are on their way out or in.
  Deadline ends_at_;
  bool auto_pause_;
  Wake wake_ = Wake::no;
  Deadline next_pause_try_{};
  std::string pause_error_;
};

using LifecycleHandle = std::shared_ptr<Lifecycle>;

}  // namespace mayfly::compat::e2b
