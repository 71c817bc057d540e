#include "server/rate_limiter.hpp"

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace mayfly::server {

std::optional<Rate> parse_rate(std::string_view text) {
  static const std::map<std::string_view, Clock::duration> periods{
      {"s", 1s},        {"sec", 1s}, {"second", 1s}, {"m", 1min}, {"min", 1min},
      {"minute", 1min}, {"h", 1h},   {"hour", 1h},   {"d", 24h},  {"day", 24h}};
  const auto parts = split(text, '/');
  const std::int64_t count = parse_whole(parts.front()).value_or(0);
  const auto period = periods.find(parts.back());
  if (parts.size() != 2 || count < 1 || count > 10'000'000 || period == periods.end())
    return std::nullopt;
  return Rate{count, period->second};
}

Clock::duration RateLimiter::admit(const std::string& key, const std::string& end_user,
                                   Deadline now) {
  if (!per_user_ && !per_key_) return 0s;
  const std::string user = sha256(key + '\0' + end_user);
  const std::lock_guard lock(mutex_);
  if (now >= next_purge_) {
    for (auto* table : {&users_, &keys_})
      std::erase_if(*table, [&](const auto& entry) { return entry.second <= now; });
    next_purge_ = now + 10s;
  }
  Clock::duration wait = 0s;
  const auto after_one_more = [&](const std::optional<Rate>& rate, const auto& table,
                                  const std::string& name) {
    if (!rate) return now;
    const auto known = table.find(name);
    const Deadline whole =
        (known == table.end() ? now : std::max(now, known->second)) + rate->period / rate->count;
    wait = std::max(wait, whole - now - rate->period);
    return whole;
  };
  const Deadline user_whole = after_one_more(per_user_, users_, user);
  const Deadline key_whole = after_one_more(per_key_, keys_, key);
  if (wait > 0s) return wait;
  if (users_.size() >= max_users && !users_.contains(user)) {
    // The names are hashes, so the neighbour is as good as a random choice.
    const auto neighbour = users_.lower_bound(user);
    users_.erase(neighbour == users_.end() ? users_.begin() : neighbour);
  }
  users_[user] = user_whole;
  keys_[key] = key_whole;
  return 0s;
}

void RateLimiter::refund(const std::string& key, const std::string& end_user) {
  const std::string user = sha256(key + '\0' + end_user);
  const std::lock_guard lock(mutex_);
  if (per_user_ && users_.contains(user)) users_[user] -= per_user_->period / per_user_->count;
  if (per_key_ && keys_.contains(key)) keys_[key] -= per_key_->period / per_key_->count;
}

std::size_t RateLimiter::users() const {
  const std::lock_guard lock(mutex_);
  return users_.size();
}

}  // namespace mayfly::server
