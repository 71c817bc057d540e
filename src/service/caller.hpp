#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <utility>

#include "service/budget.hpp"
#include "service/key.hpp"

namespace mayfly::service {

/// One request of one key, from when it is let in until its reply is sent. Service::caller_for
/// makes it, and it must outlive the tickets that it gets.
///
/// One thread uses it at a time, except for `account`, which is thread-safe.
struct Caller {
  Caller(Budget& budget, Key its_key, std::stop_token its_stop)
      : key(std::move(its_key)), stop(std::move(its_stop)), account(budget, key.name) {}

  /// On a service without keys, this has no name.
  const Key key;
  /// Cancels the request. A protocol with its own way to cancel may replace it before admission.
  std::stop_token stop;
  Budget::Account account;
  /// Whether the request's failure is in the metrics and the audit log already. A protocol that
  /// carries several requests in one clears this between them.
  bool failure_recorded = false;
  /// After a "rate_limited" refusal, how long the caller must wait.
  std::optional<std::chrono::seconds> retry_after;
  /// How long the request may wait in the queue, in place of the service's limit.
  std::optional<std::chrono::milliseconds> max_wait;
  /// Whether the request must not be slowed by its end user's other runs. See Queue::Entry.
  bool needs_core = false;
};

}  // namespace mayfly::service
