#include "service/budget.hpp"

#include <algorithm>

namespace mayfly::service {

bool Budget::Account::try_add_body(std::int64_t bytes) {
  const std::lock_guard lock(budget_.mutex_);
  if (!budget_.body_fits(*this, bytes)) return false;
  Usage grown = usage_;
  grown.bodies += bytes;
  budget_.set_usage(*this, grown);
  return true;
}

bool Budget::Account::has_room_for_reply(std::int64_t bytes) const {
  const std::lock_guard lock(budget_.mutex_);
  return budget_.reply_fits(*this, budget_.reservation_for(bytes));
}

bool Budget::Account::try_reserve_reply(std::int64_t bytes) {
  const std::int64_t reservation = budget_.reservation_for(bytes);
  const std::lock_guard lock(budget_.mutex_);
  if (!budget_.reply_fits(*this, reservation)) return false;
  Usage grown = usage_;
  grown.reserved += reservation;
  budget_.set_usage(*this, grown);
  return true;
}

void Budget::Account::hold_reply(std::int64_t bytes) {
  std::unique_lock lock(budget_.mutex_);
  const bool held_bytes = usage_.total() > 0;
  const std::int64_t reserved = std::min(usage_.reserved, bytes);
  budget_.set_usage(*this, {.bodies = 0, .reserved = reserved, .excess = bytes - reserved});
  lock.unlock();
  if (held_bytes) budget_.on_release_();
}

std::int64_t Budget::capacity_for_share(std::int64_t share) { return (share + 2) / 3 * 4; }

void Budget::raise_capacity(std::int64_t capacity) {
  if (capacity <= capacity_) return;
  capacity_ = capacity;
  on_release_();
}

std::int64_t Budget::used() const {
  const std::lock_guard lock(mutex_);
  return total_.total();
}

Budget::Usage Budget::usage_of(const std::string& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? Usage() : found->second;
}

std::int64_t Budget::share_of(std::int64_t available, bool is_first) const {
  if (is_first || sharing_ == Sharing::one_caller) return available;
  return available - available / 4;
}

std::int64_t Budget::left_by_other_keys(const Usage& key) const {
  const std::int64_t other_bodies = total_.bodies - key.bodies;
  const std::int64_t other_replies = total_.reserved - key.reserved;
  return capacity_ - other_bodies - other_replies;
}

bool Budget::body_fits(const Account& account, std::int64_t bytes) const {
  const Usage key = usage_of(account.key_);
  const bool is_first = key.bodies == account.usage_.bodies;
  const std::int64_t left_for_bodies = capacity_ / 2 - (total_.bodies - key.bodies);
  return key.bodies + bytes <= share_of(left_for_bodies, is_first) &&
         key.total() + bytes <= share_of(left_by_other_keys(key), is_first);
}

bool Budget::reply_fits(const Account& account, std::int64_t bytes) const {
  const Usage key = usage_of(account.key_);
  const bool is_first = key.replies() == account.usage_.replies();
  return key.total() + bytes <= share_of(left_by_other_keys(key), is_first);
}

void Budget::set_usage(Account& account, const Usage& usage) {
  Usage& key = by_key_[account.key_];
  for (Usage* sum : {&total_, &key}) {
    sum->bodies += usage.bodies - account.usage_.bodies;
    sum->reserved += usage.reserved - account.usage_.reserved;
    sum->excess += usage.excess - account.usage_.excess;
  }
  account.usage_ = usage;
  if (key.total() == 0) by_key_.erase(account.key_);
}

std::int64_t Budget::reservation_for(std::int64_t bytes) const {
  return std::min(bytes, capacity_ / 2);
}

}  // namespace mayfly::service
