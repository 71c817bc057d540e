#include "server/queue.hpp"

#include <algorithm>
#include <tuple>

#include "base/fail.hpp"

namespace mayfly::server {

void Queue::settle(Waiter& waiter, Waiter::State state) {
  waiters_.remove(&waiter);
  waiter.state = state;
  const bool admitted = state == Waiter::State::admitted;
  for (Tally* tally : {&waiter.caller.key->second, &waiter.caller.user->second}) {
    --tally->waiting;
    if (admitted) *tally = {tally->running + 1, tally->waiting, ++turns_};
  }
  if (admitted) ++running_;
  if (admitted) running_memory_ += waiter.memory;
  if (!admitted) forget_if_idle(waiter.caller);
  waiter.changed.notify_one();
}

void Queue::forget_if_idle(const Caller& caller) {
  const auto idle = [](const Tally& tally) { return tally.running + tally.waiting == 0; };
  if (idle(caller.key->second)) keys_.erase(caller.key);
  if (idle(caller.user->second)) users_.erase(caller.user);
}

void Queue::admit_next() {
  const auto rank = [](const Waiter* waiter) {
    const Tally& key = waiter->caller.key->second;
    const Tally& user = waiter->caller.user->second;
    return std::tuple(key.running, key.last_turn, user.running, user.last_turn);
  };
  while (running_ < max_running_ && !waiters_.empty()) {
    Waiter* next = std::ranges::min(waiters_, {}, rank);
    if (running_memory_ > 0 && running_memory_ + held_memory_ + next->memory > max_memory_) {
      // Only a session's run, which needs no more memory, may pass one that waits for it.
      next = std::ranges::min(
          waiters_, {}, [&](const Waiter* one) { return std::pair(one->memory > 0, rank(one)); });
      if (next->memory > 0) return;
    }
    settle(*next, Waiter::State::admitted);
  }
}

Queue::Slot Queue::hold(std::int64_t memory, std::int64_t spare) {
  const std::lock_guard lock(mutex_);
  if (held_memory_ + memory + spare > max_memory_) return nullptr;
  held_memory_ += memory;
  return {this, [this, memory](void* /*queue*/) {
            const std::lock_guard leaving(mutex_);
            held_memory_ -= memory;
            admit_next();
          }};
}

Expected<Queue::Slot> Queue::enter(const std::string& key, const std::string& end_user,
                                   const std::stop_token& stop, std::int64_t memory) {
  std::unique_lock lock(mutex_);
  Waiter waiter{{keys_.try_emplace(key).first, users_.try_emplace(key + '\0' + end_user).first},
                memory};
  ++waiter.caller.key->second.waiting;
  ++waiter.caller.user->second.waiting;
  waiters_.push_back(&waiter);
  admit_next();
  if (waiters_.size() > max_waiting_) {
    // From the back, so that among equals the newest goes.
    const auto greediest =
        std::ranges::max_element(waiters_.rbegin(), waiters_.rend(), {}, [](const Waiter* one) {
          return std::pair(one->caller.key->second.waiting, one->caller.user->second.waiting);
        });
    settle(**greediest, Waiter::State::evicted);
  }
  const bool settled = waiter.changed.wait_for(
      lock, stop, max_wait_, [&] { return waiter.state != Waiter::State::waiting; });
  if (!settled) settle(waiter, Waiter::State::evicted);
  if (waiter.state == Waiter::State::evicted) {
    admit_next();
    if (stop.stop_requested()) return cancelled();
    return fail_for_now("queue_full",
                        settled ? "the server's queue is full"
                                : "the request waited too long in the server's queue",
                        "Try again shortly, or raise --queue or --max-running.");
  }
  return Slot(this, [this, caller = waiter.caller, memory](void* /*queue*/) {
    const std::lock_guard leaving(mutex_);
    --running_;
    running_memory_ -= memory;
    --caller.key->second.running;
    --caller.user->second.running;
    forget_if_idle(caller);
    admit_next();
  });
}

std::size_t Queue::running() const {
  const std::lock_guard lock(mutex_);
  return running_;
}

std::size_t Queue::waiting() const {
  const std::lock_guard lock(mutex_);
  return waiters_.size();
}

}  // namespace mayfly::server
