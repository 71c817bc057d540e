#include "service/rate_limiter.hpp"

#include <algorithm>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::service {
namespace {

constexpr std::int64_t max_count = 10'000'000;
constexpr auto purge_interval = 10s;

// The hash bounds the memory that a long name takes.
std::string user_id(const std::string& key, const std::string& end_user) {
  return sha256(key + '\0' + end_user);
}

Clock::duration time_to_refill_one(const Rate& rate) { return rate.period / rate.count; }

// What one more call would do to an allowance.
struct Charge {
  Deadline full_again;
  Clock::duration wait;  // If this is positive, the allowance does not cover the call.
};

Charge charge_one_call(const std::optional<Rate>& rate,
                       const std::map<std::string, Deadline>& refill_times, const std::string& name,
                       Deadline now) {
  if (!rate) return {.full_again = now, .wait = 0s};
  Deadline full_again = now;
  const auto known = refill_times.find(name);
  if (known != refill_times.end()) full_again = std::max(now, known->second);
  full_again += time_to_refill_one(*rate);
  return {.full_again = full_again, .wait = full_again - now - rate->period};
}

}  // namespace

std::optional<Rate> parse_rate(std::string_view text) {
  static const std::map<std::string_view, Clock::duration> periods{
      {"s", 1s},        {"sec", 1s}, {"second", 1s}, {"m", 1min}, {"min", 1min},
      {"minute", 1min}, {"h", 1h},   {"hour", 1h},   {"d", 24h},  {"day", 24h}};
  const auto parts = split(text, '/');
  if (parts.size() != 2) return std::nullopt;
  const std::int64_t count = parse_whole(parts[0]).value_or(0);
  const auto period = periods.find(parts[1]);
  if (count < 1 || count > max_count || period == periods.end()) return std::nullopt;
  return Rate{count, period->second};
}

Clock::duration RateLimiter::admit(const std::string& key, const std::string& end_user,
                                   Deadline now) {
  if (!per_user_ && !per_key_) return 0s;
  const std::string user = user_id(key, end_user);
  const std::lock_guard lock(mutex_);
  forget_full_allowances(now);
  const Charge for_user = charge_one_call(per_user_, users_, user, now);
  const Charge for_key = charge_one_call(per_key_, keys_, key, now);
  const Clock::duration wait = std::max(for_user.wait, for_key.wait);
  if (wait > 0s) return wait;
  make_room_for_user(user);
  users_[user] = for_user.full_again;
  keys_[key] = for_key.full_again;
  return 0s;
}

void RateLimiter::refund(const std::string& key, const std::string& end_user) {
  const std::string user = user_id(key, end_user);
  const std::lock_guard lock(mutex_);
  if (per_user_ && users_.contains(user)) users_[user] -= time_to_refill_one(*per_user_);
  if (per_key_ && keys_.contains(key)) keys_[key] -= time_to_refill_one(*per_key_);
}

std::size_t RateLimiter::users() const {
  const std::lock_guard lock(mutex_);
  return users_.size();
}

void RateLimiter::forget_full_allowances(Deadline now) {
  if (now < next_purge_) return;
  const auto is_full = [&](const auto& entry) { return entry.second <= now; };
  std::erase_if(users_, is_full);
  std::erase_if(keys_, is_full);
  next_purge_ = now + purge_interval;
}

void RateLimiter::make_room_for_user(const std::string& user) {
  if (users_.size() < max_users || users_.contains(user)) return;
  // The names are hashes, so the neighbour is as good as a random choice.
  const auto neighbour = users_.lower_bound(user);
  users_.erase(neighbour == users_.end() ? users_.begin() : neighbour);
}

}  // namespace mayfly::service
