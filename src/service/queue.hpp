#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "base/time.hpp"
#include "mayfly/error.hpp"
#include "service/budget.hpp"
#include "service/claim.hpp"

namespace mayfly::service {

/// What an operation takes from the service while it lasts.
struct Cost {
  /// Whether it works in a sandbox, and so counts towards the limit on running operations.
  bool needs_slot = true;
  /// The memory of the sandbox that it starts. A session's memory is set aside already.
  std::int64_t memory = 0;
  /// The largest reply that it can make.
  std::int64_t reply_bytes = 0;
};

/// Limits the operations that run at once and their memory, and lines up the rest.
///
/// Keys take turns, and so do the end users of one key. When the queue is full, the caller with
/// the most places loses its newest. An operation gets its slot and the room for its reply in one
/// step, so a key that has used up its bytes holds no slot while it waits for more.
///
/// Thread-safe.
class Queue {
 public:
  struct Limits {
    std::size_t running = 1;
    std::size_t waiting = 0;
    Millis wait{};
    std::int64_t memory = INT64_MAX;
    std::size_t cores = 1;
  };

  struct Entry {
    std::string key{};
    std::string end_user{};
    Cost cost{};
    /// Where `cost.reply_bytes` is reserved. It may be null if that is zero.
    Budget::Account* account = nullptr;
    /// Replaces `Limits::wait`.
    std::optional<Millis> max_wait{};
    /// While such an entry waits or runs, its end user runs at most one operation for each core.
    /// This holds no other key or end user back.
    bool needs_core = false;
  };

  explicit Queue(const Limits& limits) : limits_(limits) {}

  /// Waits for the entry's turn. Fails with "queue_full", "overloaded" or "cancelled".
  [[nodiscard]] Expected<Claim> enter(const Entry& entry, const std::stop_token& stop);

  /// Lines up an entry for which no thread waits. It never times out and is never evicted, so the
  /// caller must bound the number of such entries. `on_admitted` is called with the queue locked:
  /// it must hand the claim on, and must neither block nor release it.
  void enter_in_background(const Entry& entry, std::function<void(Claim)> on_admitted);

  /// Sets a session's memory aside. Returns nothing if less than `spare` would remain for runs.
  [[nodiscard]] std::optional<Claim> reserve_memory(std::int64_t memory, std::int64_t spare);

  /// Admits the entries that can start. Call it when the budget has released bytes.
  void reconsider();

  [[nodiscard]] std::size_t running() const;
  [[nodiscard]] std::size_t waiting() const;
  /// Whether the operations that ran or waited have outnumbered the cores, at or after that time.
  [[nodiscard]] bool was_crowded_since(Deadline start) const;

 private:
  /// The operations of one key, or of one end user.
  struct Tally {
    std::size_t running = 0;
    std::size_t waiting = 0;
    std::uint64_t last_turn = 0;
    std::size_t needing_core = 0;  ///< Counts those that wait and those that run.
  };
  using Tallies = std::map<std::string, Tally>;
  struct Owner {
    Tallies::iterator key;
    Tallies::iterator user;
    bool needs_core = false;
  };
  struct Waiter {
    Owner owner;
    Cost cost;
    Budget::Account* account = nullptr;
    /// Set for an entry in the background.
    std::function<void(Claim)> on_admitted;
    std::optional<Claim> claim;
    bool evicted = false;
    std::condition_variable_any changed;
  };
  using WaiterPtr = std::shared_ptr<Waiter>;

  // These need the mutex.
  [[nodiscard]] WaiterPtr line_up(const Entry& entry);
  void leave_line(const WaiterPtr& waiter);
  void evict(const WaiterPtr& waiter);
  void evict_if_full();
  void admit_waiters();
  void admit(const WaiterPtr& waiter);
  [[nodiscard]] WaiterPtr next_to_admit() const;
  [[nodiscard]] bool is_crowded() const;
  [[nodiscard]] bool slot_fits(const Waiter& waiter) const;
  [[nodiscard]] bool memory_fits(std::int64_t memory) const;
  void forget_if_idle(const Owner& owner);

  void release_slot(const Owner& owner, std::int64_t memory);
  [[nodiscard]] static bool reply_fits(const Waiter& waiter);
  [[nodiscard]] static bool goes_before(const Waiter& waiter, const WaiterPtr& other);

  const Limits limits_;
  mutable std::mutex mutex_;
  Tallies keys_;
  Tallies users_;
  std::list<WaiterPtr> waiters_;  // The oldest is first.
  std::size_t in_background_ = 0;
  std::size_t running_ = 0;
  std::int64_t running_memory_ = 0;
  std::int64_t reserved_memory_ = 0;
  std::uint64_t turns_ = 0;
  Deadline crowded_until_ = Deadline::min();
};

}  // namespace mayfly::service
