#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/json.hpp"
#include "base/time.hpp"
#include "base/units.hpp"

namespace mayfly::server::judge0 {

/// The records of submissions, each for its owner alone. Past a limit, those that finished first
/// are forgotten. Thread-safe.
class Archive {
 public:
  struct Limits {
    Clock::duration kept = 1h;
    std::size_t finished = 10'000;
    std::int64_t finished_bytes = 128 * mib;
    std::size_t unfinished = 1000;
    std::size_t unfinished_per_owner = 200;
    std::int64_t unfinished_bytes = 64 * mib;
  };

  explicit Archive(Limits limits) : limits_(limits) {}

  /// Gives the new token; none if too many are unfinished.
  [[nodiscard]] std::optional<std::string> add(const std::string& owner, Json record);
  /// Sets these fields. A record is finished once it has "finished_at".
  void update(const std::string& token, const Json& fields, Deadline now = Clock::now());
  /// For an unfinished record whose submission was refused after all.
  void drop(const std::string& token);
  [[nodiscard]] std::optional<Json> find(const std::string& owner, const std::string& token,
                                         Deadline now = Clock::now());

 private:
  struct Entry {
    std::string owner;
    Json record;
  };

  void leave_unfinished(const Entry& entry);
  void forget_old(Deadline now);

  const Limits limits_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::deque<std::pair<Deadline, std::string>> finished_;
  std::map<std::string, std::size_t> unfinished_;
  std::int64_t finished_bytes_ = 0;
  std::int64_t unfinished_bytes_ = 0;
};

}  // namespace mayfly::server::judge0
