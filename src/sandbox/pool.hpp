#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "sandbox/source.hpp"

namespace mayfly {

/// Keeps sandboxes from another source started ahead of their use. Each still serves one run or one
/// session. Thread-safe: no sandbox is started, checked or removed while the pool's lock is held.
class Pool {
 public:
  /// A sandbox in use. While one exists, refills and removals hold back for a moment, so that they
  /// do not slow the run down.
  class Loan {
   public:
    Loan(Pool& pool, std::shared_ptr<Sandbox> sandbox, bool warm);
    ~Loan();
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    [[nodiscard]] Sandbox& sandbox() const { return *sandbox_; }
    /// Whether the sandbox was started ahead.
    [[nodiscard]] bool warm() const { return warm_; }
    /// Says that no guest code runs in the sandbox any more, so that its removal may wait for a
    /// pause between runs. Otherwise it is removed when the loan ends.
    void allow_late_removal() { may_remove_late_ = true; }
    /// Hands the sandbox to a session.
    [[nodiscard]] std::shared_ptr<Sandbox> release() { return std::move(sandbox_); }

   private:
    Pool& pool_;
    std::shared_ptr<Sandbox> sandbox_;
    bool warm_;
    bool may_remove_late_ = false;
  };

  /// The pool keeps `size` sandboxes of each kind. Those for single runs of `first_language`,
  /// unless that is empty, are started at once. Any other kind is kept from its first use.
  ///
  /// Clients choose the shapes of containers, so only the latest few are kept. The memory limits of
  /// one sandbox of each of them add up to at most `memory_for_shapes`.
  Pool(SandboxSource& source, std::size_t size, const std::string& first_language,
       Bytes memory_for_shapes);

  /// Gives a ready sandbox, or else starts one. `session_lifetime` is zero for a single run.
  [[nodiscard]] Expected<std::unique_ptr<Loan>> take(const SandboxKind& sandbox_kind,
                                                     const std::stop_token& stop,
                                                     std::chrono::seconds session_lifetime = {});

  /// Gives up the ready sandboxes, and starts no more ahead. `take` still works. It does not wait.
  void close();
  /// Makes `has_filled` succeed, for a pool that takes over from one that was in service.
  void count_as_filled();

  [[nodiscard]] std::size_t ready_count() const;
  /// Whether the latest sandbox that was to be started ahead has failed.
  [[nodiscard]] bool is_failing() const;
  /// Fails, with the reason, until the pool has been full once.
  [[nodiscard]] Expected<void> has_filled() const;

 private:
  /// A sandbox's expiry is fixed at its launch, so sessions have a supply of their own.
  struct Kind {
    SandboxKind sandbox;
    bool for_session = false;
    auto operator<=>(const Kind&) const = default;
  };
  struct Idle {
    std::shared_ptr<Sandbox> sandbox;
    Deadline retire_at;
  };
  struct Supply {
    std::deque<Idle> idle;
    std::size_t starting = 0;
    Millis backoff{};
    Deadline retry_at;
    Deadline last_used;
    bool is_dropped = false;  // It is erased once none of its sandboxes is starting.
  };
  using Supplies = std::map<Kind, Supply>;
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] std::optional<Idle> pop_idle(const Kind& kind);
  [[nodiscard]] std::shared_ptr<Sandbox> take_ready(const Kind& kind, const std::stop_token& stop);

  /// Creates the kind's supply at its first use.
  void note_use(const Kind& kind);
  /// Drops the shapes that are unused or beyond the bounds. The caller holds the lock.
  void drop_surplus_shapes();
  /// The caller holds the lock.
  void drop(Supply& supply);

  void refill_forever(const std::stop_token& stop);
  /// Waits for a kind that lacks a sandbox, and counts one more of that kind as starting.
  [[nodiscard]] std::optional<Kind> claim_refill(const std::stop_token& stop);
  /// Gives the next supply in turn that lacks a sandbox, or the end. The caller holds the lock.
  [[nodiscard]] Supplies::iterator next_to_refill();
  void add_started(const Kind& kind, std::shared_ptr<Sandbox> sandbox);
  void note_failure(const Kind& kind, const Error& error);

  void clean_forever(const std::stop_token& stop);
  void remove_used(const std::stop_token& stop);
  void remove_stale(const Kind& kind, const std::stop_token& stop);
  void wait_for_pause(Lock& lock, const std::stop_token& stop);

  SandboxSource& source_;
  const std::size_t size_;
  const Kind first_kind_;
  const Bytes memory_for_shapes_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Supplies supplies_;
  Kind last_refilled_;
  std::vector<std::shared_ptr<Sandbox>> used_;
  std::size_t loans_ = 0;
  Deadline last_return_;
  bool has_filled_ = false;
  bool is_closed_ = false;
  std::optional<Error> last_error_;
  std::vector<std::jthread> threads_;  // They come last, so that they end first.
};

}  // namespace mayfly
