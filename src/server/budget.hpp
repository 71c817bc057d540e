#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>

#include "mayfly/error.hpp"

namespace mayfly::server {

/// Bounds the bytes of request bodies and results that the server holds. Bodies may take half of
/// it at most, so a run can always get room for its result in the end. Thread-safe.
class Budget {
 public:
  /// One exchange's part; it is given back by the destructor.
  class Share {
   public:
    explicit Share(Budget& budget) : budget_(budget) {}
    ~Share() { hold_reply(0); }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

    /// False if there is no room now.
    [[nodiscard]] bool add_body(std::int64_t bytes);
    /// Waits a while for room for the largest result that there could be. Fails with "overloaded"
    /// or "cancelled".
    [[nodiscard]] Expected<void> reserve_result(std::int64_t bytes, const std::stop_token& stop);
    /// From now on it holds just the reply.
    void hold_reply(std::int64_t bytes);

   private:
    Budget& budget_;
    std::int64_t body_ = 0;
    std::int64_t result_ = 0;
  };

  explicit Budget(std::int64_t total) : total_(total) {}
  [[nodiscard]] std::int64_t used() const;

 private:
  const std::int64_t total_;
  mutable std::mutex mutex_;
  std::condition_variable_any freed_;
  std::int64_t bodies_ = 0;
  std::int64_t results_ = 0;
};

}  // namespace mayfly::server
