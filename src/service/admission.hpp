#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "mayfly/policy.hpp"
#include "service/budget.hpp"
#include "service/caller.hpp"
#include "service/queue.hpp"
#include "service/rate_limiter.hpp"

namespace mayfly::service {

/// Which count an operation is added to. Runs and file calls have the same rates but are counted
/// apart, so that a run's uploads do not use up the allowance for the run itself.
enum class Allowance { runs, file_calls };

/// The limits that every operation passes: the rates, the queue and the byte budget. Thread-safe.
class Admission {
 public:
  struct Limits {
    std::optional<Rate> user_rate{};
    std::optional<Rate> key_rate{};
    Queue::Limits queue{};
    std::int64_t bytes = 0;
    Budget::Sharing sharing = Budget::Sharing::one_caller;
  };

  explicit Admission(const Limits& limits);

  /// Counts the operation against the rates, and waits for its turn in the queue. Fails with
  /// "rate_limited", "queue_full", "overloaded" or "cancelled".
  [[nodiscard]] Expected<Claim> admit(Caller& caller, const std::string& end_user,
                                      Allowance allowance, const Cost& cost);

  /// The first half of `admit`. Fails with "rate_limited".
  [[nodiscard]] Expected<void> count(Caller& caller, const std::string& end_user,
                                     Allowance allowance);
  /// The second half of `admit`. If the queue refuses the operation, its count is refunded: the
  /// server's overload is not the caller's use.
  [[nodiscard]] Expected<Claim> wait(Caller& caller, const std::string& end_user,
                                     Allowance allowance, const Cost& cost);
  void refund(const Caller& caller, const std::string& end_user, Allowance allowance);

  [[nodiscard]] Queue& queue() { return queue_; }
  [[nodiscard]] Budget& budget() { return budget_; }

 private:
  [[nodiscard]] RateLimiter& limiter_for(Allowance allowance);

  RateLimiter run_rates_;
  RateLimiter file_rates_;
  Queue queue_;
  Budget budget_;
};

[[nodiscard]] Cost cost_of_single_run(const Policy& policy);

/// Returns what one sandbox of the policy counts against the server's memory.
[[nodiscard]] std::int64_t sandbox_memory(const Policy& policy);

[[nodiscard]] Queue::Entry queue_entry(Caller& caller, const std::string& end_user,
                                       const Cost& cost);

}  // namespace mayfly::service
