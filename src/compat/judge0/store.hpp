#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/json.hpp"
#include "base/time.hpp"
#include "base/units.hpp"

namespace mayfly::compat::judge0 {

/// The records of submissions, each visible to its owner alone. Thread-safe.
///
/// When the finished records pass a limit, the owner that holds the most loses its oldest. An owner
/// that holds no more than an equal share therefore never loses a record to another.
class Store {
 public:
  struct Limits {
    Clock::duration kept = 1h;
    std::size_t finished = 10'000;
    std::int64_t finished_bytes = 128 * mib;
    std::size_t unfinished = 1000;
    std::size_t unfinished_per_owner = 200;
    std::int64_t unfinished_bytes = 128 * mib;
    std::int64_t unfinished_bytes_per_owner = 64 * mib;
  };

  explicit Store(Limits limits) : limits_(limits) {}

  /// Adds an unfinished record and returns its token. Returns nothing if too many are unfinished.
  [[nodiscard]] std::optional<std::string> add(const std::string& owner, Json record);
  /// Sets fields of an unfinished record. The field "finished_at" finishes it.
  void update(const std::string& token, const Json& fields, Deadline now = Clock::now());
  /// Removes an unfinished record whose submission was refused after all.
  void drop(const std::string& token);

  [[nodiscard]] std::optional<Json> find(const std::string& owner, const std::string& token,
                                         Deadline now = Clock::now());
  /// The bytes of a record's text; 0 if the owner has no such record.
  [[nodiscard]] std::int64_t size_of(const std::string& owner, const std::string& token);

 private:
  struct Entry {
    std::string owner;
    Json record;
    std::int64_t bytes = 0;
  };
  struct Usage {
    std::size_t count = 0;
    std::int64_t bytes = 0;
  };
  struct Finished {
    Deadline expires;
    std::string token;
  };
  struct Owner {
    Usage unfinished;
    Usage finished;
    std::deque<Finished> finish_order;
  };

  // These need the mutex.
  void count_unfinished(const Entry& entry, int change);
  void count_finished(const Entry& entry, int change);
  void forget_oldest(Owner& owner);
  void forget_expired(Deadline now);
  void enforce_limits();

  const Limits limits_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;  // By token.
  std::map<std::string, Owner> owners_;
  Usage unfinished_;
  Usage finished_;
};

}  // namespace mayfly::compat::judge0
