#include "server/budget.hpp"

#include <algorithm>
#include <utility>

namespace mayfly::server {

bool Budget::Share::add_body(std::int64_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  if (budget_.bodies_ + bytes > std::min(budget_.total_ / 2, budget_.total_ - budget_.results_))
    return false;
  budget_.bodies_ += bytes;
  body_ += bytes;
  return true;
}

bool Budget::Share::reserve_result(std::int64_t bytes, const std::stop_token& stop) {
  bytes = std::min(bytes, budget_.total_ / 2);
  std::unique_lock lock(budget_.mutex_);
  const auto has_room = [&] {
    return budget_.bodies_ + budget_.results_ + bytes <= budget_.total_;
  };
  if (!budget_.freed_.wait(lock, stop, has_room)) return false;
  budget_.results_ += bytes;
  result_ += bytes;
  return true;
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
