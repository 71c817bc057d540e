#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/time.hpp"
#include "mayfly/error.hpp"

namespace mayfly::server {

/// Caps the runs that go at once and their memory, and lines up the rest. Keys take turns, and so
/// do the end users of one key; when it is full, whoever has the most places gives one up.
/// Thread-safe.
class Queue {
 public:
  /// The right to run, for as long as it lives.
  using Slot = std::shared_ptr<void>;

  Queue(std::size_t max_running, std::size_t max_waiting, Millis max_wait,
        std::int64_t max_memory = INT64_MAX)
      : max_running_(max_running),
        max_waiting_(max_waiting),
        max_wait_(max_wait),
        max_memory_(max_memory) {}

  /// `memory` is that of the sandbox that the run needs. Fails with "queue_full" or "cancelled".
  [[nodiscard]] Expected<Slot> enter(const std::string& key, const std::string& end_user,
                                     const std::stop_token& stop, std::int64_t memory = 0);
  /// Sets a session's memory aside, with no running slot. Null if that would leave less than
  /// `spare` for runs.
  [[nodiscard]] Slot hold(std::int64_t memory, std::int64_t spare);

  [[nodiscard]] std::size_t running() const;
  [[nodiscard]] std::size_t waiting() const;

 private:
  struct Tally {
    std::size_t running = 0;
    std::size_t waiting = 0;
    std::uint64_t last_turn = 0;
  };
  using Tallies = std::map<std::string, Tally>;
  struct Caller {
    Tallies::iterator key;
    Tallies::iterator user;
  };
  struct Waiter {
    Caller caller;
    std::int64_t memory;
    enum class State { waiting, admitted, evicted } state = State::waiting;
    std::condition_variable_any changed{};
  };

  void admit_next();
  void settle(Waiter& waiter, Waiter::State state);
  void forget_if_idle(const Caller& caller);

  const std::size_t max_running_;
  const std::size_t max_waiting_;
  const Millis max_wait_;
  const std::int64_t max_memory_;
  mutable std::mutex mutex_;
  Tallies keys_;
  Tallies users_;
  std::list<Waiter*> waiters_;
  std::size_t running_ = 0;
  std::int64_t running_memory_ = 0;
  std::int64_t held_memory_ = 0;
  std::uint64_t turns_ = 0;
};

}  // namespace mayfly::server
