#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "base/embedded.hpp"
#include "mayfly/runner.hpp"
#include "server/exchange.hpp"
#include "server/key_file.hpp"
#include "server/metrics.hpp"
#include "server/queue.hpp"
#include "server/rate_limiter.hpp"
#include "server/refusals.hpp"

namespace mayfly {
/// openapi.json.
EmbeddedFiles server_files();
}  // namespace mayfly

namespace mayfly::server {

struct ServiceOptions {
  std::vector<Policy> policies;  ///< The first is the default.
  RunnerOptions runner;
  std::optional<std::string> key_file;
  std::optional<Rate> user_rate;
  std::optional<Rate> key_rate;
  std::size_t max_running = 0;
  std::size_t max_waiting = 0;
};

/// mayfly's routes, and who may use them.
class Service : public Handler {
 public:
  Service(const ServiceOptions& options, Budget& budget);

  [[nodiscard]] Expected<Answer> route(Exchange& exchange) override;
  [[nodiscard]] Response refuse(const std::optional<std::string>& caller,
                                const Error& error) override;

  /// From now on new runs are refused, and /readyz says so.
  void drain() { draining_ = true; }

 private:
  [[nodiscard]] Expected<Key> authenticate(const Exchange& exchange);
  [[nodiscard]] Expected<Runner*> runner_for(const Request& request, const Key& key);
  [[nodiscard]] Response post_run(Exchange& exchange, const Key& key);
  [[nodiscard]] Expected<Result> run(Runner& runner, const Request& request,
                                     const OutputCallback& on_output, const std::stop_token& stop);
  [[nodiscard]] Response refuse_request(const Request& request, const Error& error);
  [[nodiscard]] Response readiness();
  [[nodiscard]] Response metrics_page() const;

  Budget& budget_;
  std::vector<Runner> runners_;
  std::optional<KeyRing> keys_;
  RateLimiter limiter_;
  Queue queue_;
  Metrics metrics_;
  Refusals refusals_;
  std::atomic<bool> draining_ = false;
};

}  // namespace mayfly::server
