#include "service/queue.hpp"

#include <tuple>
#include <utility>

#include "base/fail.hpp"

namespace mayfly::service {

Expected<Claim> Queue::enter(const Entry& entry, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const WaiterPtr waiter = line_up(entry);
  admit_waiters();
  evict_if_full();
  const auto is_decided = [&] { return waiter->claim.has_value() || waiter->evicted; };
  const Millis max_wait = entry.max_wait.value_or(limits_.wait);
  const bool decided = waiter->changed.wait_for(lock, stop, max_wait, is_decided);
  if (waiter->claim) return std::move(*waiter->claim);

  if (!decided) evict(waiter);
  // This entry may have held others back while it waited for memory.
  admit_waiters();
  if (stop.stop_requested()) return cancelled();
  if (!reply_fits(*waiter)) {
    return fail_retryable("overloaded", "the server holds too many bytes of other replies",
                          "Try again shortly, or raise --max-in-flight.");
  }
  const char* cause =
      decided ? "the server's queue is full" : "the request waited too long in the server's queue";
  return fail_retryable("queue_full", cause,
                        "Try again shortly, or raise --queue or --max-running.");
}

void Queue::enter_in_background(const Entry& entry, std::function<void(Claim)> on_admitted) {
  const std::lock_guard lock(mutex_);
  const WaiterPtr waiter = line_up(entry);
  waiter->on_admitted = std::move(on_admitted);
  ++in_background_;
  admit_waiters();
}

std::optional<Claim> Queue::reserve_memory(std::int64_t memory, std::int64_t spare) {
  const std::lock_guard lock(mutex_);
  if (reserved_memory_ + memory + spare > limits_.memory) return std::nullopt;
  reserved_memory_ += memory;
  return Claim([this, memory] {
    const std::lock_guard releasing(mutex_);
    reserved_memory_ -= memory;
    admit_waiters();
  });
}

void Queue::reconsider() {
  const std::lock_guard lock(mutex_);
  admit_waiters();
}

std::size_t Queue::running() const {
  const std::lock_guard lock(mutex_);
  return running_;
}

std::size_t Queue::waiting() const {
  const std::lock_guard lock(mutex_);
  return waiters_.size();
}

bool Queue::was_crowded_since(Deadline start) const {
  const std::lock_guard lock(mutex_);
  return is_crowded() || crowded_until_ >= start;
}

bool Queue::is_crowded() const { return running_ + waiters_.size() > limits_.cores; }

Queue::WaiterPtr Queue::line_up(const Entry& entry) {
  auto waiter = std::make_shared<Waiter>();
  waiter->owner.key = keys_.try_emplace(entry.key).first;
  waiter->owner.user = users_.try_emplace(entry.key + '\0' + entry.end_user).first;
  waiter->owner.needs_core = entry.needs_core && entry.cost.needs_slot;
  if (waiter->owner.needs_core) ++waiter->owner.user->second.needing_core;
  waiter->cost = entry.cost;
  waiter->account = entry.account;
  ++waiter->owner.key->second.waiting;
  ++waiter->owner.user->second.waiting;
  waiters_.push_back(waiter);
  return waiter;
}

void Queue::leave_line(const WaiterPtr& waiter) {
  waiters_.remove(waiter);
  --waiter->owner.key->second.waiting;
  --waiter->owner.user->second.waiting;
  if (waiter->on_admitted) --in_background_;
  forget_if_idle(waiter->owner);
}

void Queue::evict(const WaiterPtr& waiter) {
  if (waiter->owner.needs_core) --waiter->owner.user->second.needing_core;
  leave_line(waiter);
  waiter->evicted = true;
  waiter->changed.notify_one();
}

void Queue::evict_if_full() {
  if (waiters_.size() - in_background_ <= limits_.waiting) return;
  const auto places_held = [](const Waiter& waiter) {
    return std::pair(waiter.owner.key->second.waiting, waiter.owner.user->second.waiting);
  };
  WaiterPtr greediest;
  for (const WaiterPtr& waiter : waiters_) {
    if (waiter->on_admitted) continue;
    // Among equals, the newest entry is evicted.
    if (!greediest || places_held(*waiter) >= places_held(*greediest)) greediest = waiter;
  }
  evict(greediest);
}

void Queue::admit_waiters() {
  while (const WaiterPtr next = next_to_admit()) {
    // A body that arrives meanwhile can take the room. The next round then skips this entry.
    const std::int64_t bytes = next->cost.reply_bytes;
    if (bytes == 0 || next->account->try_reserve_reply(bytes)) admit(next);
  }
}

void Queue::admit(const WaiterPtr& waiter) {
  Claim claim;
  if (waiter->cost.needs_slot) {
    const Owner owner = waiter->owner;
    const std::int64_t memory = waiter->cost.memory;
    ++turns_;
    for (Tally* tally : {&owner.key->second, &owner.user->second}) {
      ++tally->running;
      tally->last_turn = turns_;
    }
    ++running_;
    running_memory_ += memory;
    claim = Claim([this, owner, memory] { release_slot(owner, memory); });
  }
  leave_line(waiter);
  if (waiter->on_admitted) {
    waiter->on_admitted(std::move(claim));
  } else {
    waiter->claim = std::move(claim);
    waiter->changed.notify_one();
  }
}

Queue::WaiterPtr Queue::next_to_admit() const {
  WaiterPtr first;
  WaiterPtr first_without_memory;
  for (const WaiterPtr& waiter : waiters_) {
    if (waiter->cost.needs_slot && !slot_fits(*waiter)) continue;
    if (!reply_fits(*waiter)) continue;
    if (goes_before(*waiter, first)) first = waiter;
    if (waiter->cost.memory == 0 && goes_before(*waiter, first_without_memory))
      first_without_memory = waiter;
  }
  // Only an entry that needs no memory may pass one that waits for memory. Otherwise small
  // sandboxes could starve a large one.
  if (first && !memory_fits(first->cost.memory)) return first_without_memory;
  return first;
}

bool Queue::slot_fits(const Waiter& waiter) const {
  const Tally& user = waiter.owner.user->second;
  if (user.needing_core > 0 && user.running >= limits_.cores) return false;
  return running_ < limits_.running;
}

bool Queue::memory_fits(std::int64_t memory) const {
  // A run that would be alone is let in, or it could wait for as long as the sessions last. They
  // leave room for one sandbox, so it passes the limit only with a checker or after a reload.
  return running_memory_ == 0 || running_memory_ + reserved_memory_ + memory <= limits_.memory;
}

bool Queue::reply_fits(const Waiter& waiter) {
  const std::int64_t bytes = waiter.cost.reply_bytes;
  return bytes == 0 || waiter.account->has_room_for_reply(bytes);
}

// The key with the fewest running operations goes first, and then the one whose last turn was
// longest ago. The same rule orders the end users of one key.
bool Queue::goes_before(const Waiter& waiter, const WaiterPtr& other) {
  const auto rank = [](const Owner& owner) {
    const Tally& key = owner.key->second;
    const Tally& user = owner.user->second;
    return std::tuple(key.running, key.last_turn, user.running, user.last_turn);
  };
  return !other || rank(waiter.owner) < rank(other->owner);
}

void Queue::release_slot(const Owner& owner, std::int64_t memory) {
  const std::lock_guard lock(mutex_);
  if (is_crowded()) crowded_until_ = Clock::now();
  if (owner.needs_core) --owner.user->second.needing_core;
  --running_;
  running_memory_ -= memory;
  --owner.key->second.running;
  --owner.user->second.running;
  forget_if_idle(owner);
  admit_waiters();
}

void Queue::forget_if_idle(const Owner& owner) {
  const auto is_idle = [](const Tally& tally) { return tally.running + tally.waiting == 0; };
  if (is_idle(owner.key->second)) keys_.erase(owner.key);
  if (is_idle(owner.user->second)) users_.erase(owner.user);
}

}  // namespace mayfly::service
