#include "server/budget.hpp"

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/time.hpp"

namespace mayfly::server {

bool Budget::Share::add_body(std::int64_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  if (budget_.bodies_ + bytes > std::min(budget_.total_ / 2, budget_.total_ - budget_.results_))
    return false;
  budget_.bodies_ += bytes;
  body_ += bytes;
  return true;
}

Expected<void> Budget::Share::reserve_result(std::int64_t bytes, const std::stop_token& stop) {
  bytes = std::min(bytes, budget_.total_ / 2);
  std::unique_lock lock(budget_.mutex_);
  const auto has_room = [&] {
    return budget_.bodies_ + budget_.results_ + bytes <= budget_.total_;
  };
  if (!budget_.freed_.wait_for(lock, stop, 2min, has_room)) {
    if (stop.stop_requested()) return cancelled();
    return fail_for_now("overloaded", "the server holds too many bytes of other replies",
                        "Try again shortly, or raise --max-in-flight.");
  }
  budget_.results_ += bytes;
  result_ += bytes;
  return {};
}

void Budget::Share::hold_reply(std::int64_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  budget_.bodies_ -= std::exchange(body_, 0);
  budget_.results_ += bytes - std::exchange(result_, bytes);
  budget_.freed_.notify_all();
}

std::int64_t Budget::used() const {
  const std::lock_guard lock(mutex_);
  return bodies_ + results_;
}

}  // namespace mayfly::server
