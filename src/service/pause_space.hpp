#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "base/fail.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "service/claim.hpp"
#include "service/key.hpp"

namespace mayfly::service {

struct PauseLimits {
  std::size_t per_key = 100;
  Bytes key_size{256 * mib};
  Bytes total_size{gib};
  /// The protocol that holds a paused session discards it after this long.
  Millis max_age = 24h;
  /// How long a pause waits for the run that is under way.
  Millis max_wait = 20s;
};

/// Bounds the number of paused sessions, and the memory that their files take. Thread-safe.
class PauseSpace {
 public:
  /// What a paused session is charged beside its files and settings. This stands for its history of
  /// usage, and bounds the number of them for all keys together.
  static constexpr Bytes record_size{64 * kib};

  explicit PauseSpace(const PauseLimits& limits) : limits_(limits) {}

  [[nodiscard]] const PauseLimits& limits() const { return limits_; }

  /// The most bytes of files that the key's next paused session may have. Fails with
  /// "pause_refused" if the key may have no other.
  [[nodiscard]] Expected<Bytes> room_for(const Key& key) const;
  /// Takes the room for one paused session with files of that size. Fails with "pause_refused".
  [[nodiscard]] Expected<Claim> claim(const Key& key, Bytes files);

  /// The gauges, in Prometheus's text format.
  [[nodiscard]] std::string metrics() const;

 private:
  struct Use {
    std::int64_t sessions = 0;
    std::int64_t bytes = 0;
  };

  // These two need the mutex.
  [[nodiscard]] Expected<Bytes> check_room(const std::string& key_id, Bytes files) const;
  void add(const std::string& key_id, const Use& change);

  const PauseLimits limits_;
  mutable std::mutex mutex_;
  Use total_;
  std::map<std::string, Use> by_key_;
};

}  // namespace mayfly::service
