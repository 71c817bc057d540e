#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "mayfly/runner.hpp"
#include "server/exchange.hpp"
#include "server/metrics.hpp"
#include "server/queue.hpp"
#include "server/rate_limiter.hpp"
#include "server/refusals.hpp"
#include "server/session_table.hpp"

namespace mayfly::server {

struct DispatchOptions {
  std::vector<Policy> policies;  ///< The first is the default.
  RunnerOptions runner;
  SessionOptions session{};  ///< Only its limits and its id prefix count.
  bool has_keys = false;
  std::optional<Rate> user_rate{};
  std::optional<Rate> key_rate{};
  std::size_t max_running = 8;
  std::size_t max_waiting = 256;
  std::size_t max_sessions = 16;  ///< For each key.
  std::int64_t max_memory = INT64_MAX;
};

/// A run that has its place. It is called once, and the place is held until it is destroyed.
using Job = std::function<Expected<Result>(const OutputCallback&)>;

/// The one way from any protocol to a sandbox: the key's policies, the rates, the queue, the
/// metrics and the audit of refusals. Its callers have been let in. Thread-safe.
class Dispatcher {
 public:
  explicit Dispatcher(const DispatchOptions& options);

  /// The runners whose policies the key may use.
  [[nodiscard]] std::vector<Runner*> runners_for(const Key& key);
  /// By its policy's name; empty for the default.
  [[nodiscard]] Expected<Runner*> runner_for(const Key& key, const std::string& policy);

  /// For protocols that name no policy: the default if the key may use it, else its first.
  [[nodiscard]] Expected<Runner*> usual_runner(const Key& key);

  /// Checks a request and counts it against the rates, for a caller that will not wait for it.
  [[nodiscard]] Expected<Runner*> accept(Exchange& exchange, Request& request);
  /// Waits in the queue for a request that was accepted, which is moved from on success.
  [[nodiscard]] Expected<Job> enqueue(Exchange& exchange, Runner& runner, Request& request);

  /// These wait in the queue, until the exchange's caller hangs up at the latest.
  [[nodiscard]] Expected<Job> admit(Exchange& exchange, Request request);
  /// Behind another run of the session, it waits or else fails with "session_busy".
  [[nodiscard]] Expected<Job> admit(Exchange& exchange, Request request,
                                    const std::shared_ptr<OpenSession>& open, bool wait);
  [[nodiscard]] Expected<std::shared_ptr<OpenSession>> open_session(Exchange& exchange,
                                                                    const std::string& policy,
                                                                    SessionOptions options);

  [[nodiscard]] Expected<std::shared_ptr<OpenSession>> find_session(const Key& key,
                                                                    const std::string& id) {
    return sessions_.find(key.sha256, id);
  }
  /// The server's limits, to start a session's options from.
  [[nodiscard]] const SessionOptions& session_limits() const { return session_limits_; }

  /// Counts and logs a refusal, unless that is done.
  void account(const Exchange& exchange, const Error& error);
  [[nodiscard]] Expected<void> ready();
  [[nodiscard]] std::string metrics() const;

 private:
  [[nodiscard]] Failure refuse(Exchange& exchange, const Request& request, const Error& error);
  [[nodiscard]] Expected<void> count_rate(Exchange& exchange, const std::string& end_user);
  [[nodiscard]] Expected<Queue::Slot> wait_for_slot(Exchange& exchange, const std::string& end_user,
                                                    const Policy& policy, std::int64_t memory);
  [[nodiscard]] Expected<Result> counted(const Policy& policy, const Request& request,
                                         const std::function<Expected<Result>()>& run);

  const bool has_keys_;
  const SessionOptions session_limits_;
  std::vector<Runner> runners_;
  RateLimiter limiter_;
  Queue queue_;
  Metrics metrics_;
  Refusals refusals_;
  SessionTable sessions_;
};

}  // namespace mayfly::server
