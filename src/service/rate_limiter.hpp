#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace mayfly::service {

/// A number of calls in a period. All of them may come at once; the allowance then refills evenly.
struct Rate {
  std::int64_t count = 0;
  Clock::duration period{};
};

/// Reads a rate such as "60/min". The period is s, min, h or day.
[[nodiscard]] std::optional<Rate> parse_rate(std::string_view text);

/// Counts calls for each end user of a key, and for the key as a whole. Thread-safe.
class RateLimiter {
 public:
  /// Past this many end users, one is forgotten for each new one. The key's own rate still holds.
  static constexpr std::size_t max_users = 20'000;

  RateLimiter(std::optional<Rate> per_user, std::optional<Rate> per_key)
      : per_user_(per_user), per_key_(per_key) {}

  /// Counts a call and returns zero, or counts nothing and returns how long to wait.
  [[nodiscard]] Clock::duration admit(const std::string& key, const std::string& end_user,
                                      Deadline now);
  /// Takes back one call that was counted and never started.
  void refund(const std::string& key, const std::string& end_user);
  /// How many end users are remembered.
  [[nodiscard]] std::size_t users() const;

 private:
  /// By name, the time at which an allowance will be full again.
  using RefillTimes = std::map<std::string, Deadline>;

  // These need the mutex.
  void forget_full_allowances(Deadline now);
  void make_room_for_user(const std::string& user);

  const std::optional<Rate> per_user_;
  const std::optional<Rate> per_key_;
  mutable std::mutex mutex_;
  RefillTimes users_;
  RefillTimes keys_;
  Deadline next_purge_;
};

}  // namespace mayfly::service
