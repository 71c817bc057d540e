#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "mayfly/session.hpp"
#include "sandbox/sandbox.hpp"

namespace mayfly {

/// Looks after a session's sandbox: lends it to one call at a time, and ends it when it is idle,
/// old, dead or busy in the background. Thread-safe.
class KeptSandbox {
 public:
  /// The sandbox for one call.
  class Turn {
   public:
    Turn(KeptSandbox& kept, const std::stop_token& stop);
    ~Turn();
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    [[nodiscard]] Sandbox& sandbox() const { return *kept_.sandbox_; }
    /// Requested by the caller, or by the session's end.
    [[nodiscard]] const std::stop_token& stop() const { return either_; }

   private:
    using Relay = std::stop_callback<std::function<void()>>;

    KeptSandbox& kept_;
    const Deadline start_ = Clock::now();
    std::stop_source source_;
    std::stop_token either_ = source_.get_token();
    Relay from_caller_;
    Relay from_end_;
  };

  /// `on_end` gets the reason, once, on another thread.
  KeptSandbox(std::unique_ptr<Sandbox> sandbox, SessionOptions options, const Limits& limits,
              std::function<void(const std::string&)> on_end);
  ~KeptSandbox() { end("it was closed"); }
  KeptSandbox(const KeptSandbox&) = delete;
  KeptSandbox& operator=(const KeptSandbox&) = delete;

  /// Waits for the call that is under way.
  [[nodiscard]] Expected<std::unique_ptr<Turn>> take_turn(const std::stop_token& stop);

  /// The first reason given is the one that is kept.
  void end(const std::string& reason);
  /// The sandbox is let go soon after the end, once no call has it.
  [[nodiscard]] bool is_let_go() const;
  void wait_until_let_go();
  [[nodiscard]] std::stop_token ended() const { return ended_.get_token(); }
  /// The error "session_ended", with the reason.
  [[nodiscard]] Error ended_error() const;

 private:
  void watch();
  [[nodiscard]] std::string reason_to_end();
  [[nodiscard]] std::string measure_background();

  const SessionOptions options_;
  const double cores_;
  const std::function<void(const std::string&)> on_end_;
  const Deadline expires_ = Clock::now() + options_.max_age;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::unique_ptr<Sandbox> sandbox_;
  std::stop_source ended_;
  std::string reason_;
  bool lent_ = false;
  Deadline last_used_ = Clock::now();  // while it is lent, since when
  Clock::duration lent_time_{};

  struct Sample {
    Deadline time;
    std::chrono::nanoseconds cpu;
    Clock::duration lent_time;
  };
  std::optional<Sample> sample_;
  double background_ms_ = 0;
  int failed_samples_ = 0;
  std::jthread watcher_{[this] { watch(); }};
};

}  // namespace mayfly
