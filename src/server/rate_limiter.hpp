#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"

namespace mayfly::server {

/// So many runs in a period. All of them may come at once; the allowance then refills evenly.
struct Rate {
  std::int64_t count = 0;
  Clock::duration period{};
};

/// "60/min"; the period is s, min, h or day.
[[nodiscard]] std::optional<Rate> parse_rate(std::string_view text);

/// Counts runs for each end user of a key, and for the key as a whole. Thread-safe.
class RateLimiter {
 public:
  /// Past this many, an end user is forgotten; the key's own rate still holds.
  static constexpr std::size_t max_users = 20'000;

  RateLimiter(std::optional<Rate> per_user, std::optional<Rate> per_key)
      : per_user_(per_user), per_key_(per_key) {}

  /// Counts a run and returns zero, or counts nothing and returns how long to wait.
  [[nodiscard]] Clock::duration admit(const std::string& key, const std::string& end_user,
                                      Deadline now);
  /// Takes back one run that was counted and never started.
  void refund(const std::string& key, const std::string& end_user);
  [[nodiscard]] std::size_t users() const;

 private:
  const std::optional<Rate> per_user_;
  const std::optional<Rate> per_key_;
  mutable std::mutex mutex_;
  // When each one's allowance is whole again.
  std::map<std::string, Deadline> users_;
  std::map<std::string, Deadline> keys_;
  Deadline next_purge_;
};

}  // namespace mayfly::server
