#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "container/context.hpp"
#include "runner/use_clock.hpp"
#include "sandbox/pool.hpp"

namespace mayfly::container {

/// The sandbox of a running container, with what it holds of the service's limits. It begins as a
/// run, which has a place among the running operations, and may become a session. Thread-safe.
class LiveSandbox {
 public:
  /// Waits for the caller's turn, and takes a sandbox from the pool.
  [[nodiscard]] static Expected<std::shared_ptr<LiveSandbox>> take(const Context& context,
                                                                   const ContainerShape& shape,
                                                                   service::Caller& caller,
                                                                   service::Allowance allowance);
  LiveSandbox(std::unique_ptr<Pool::Loan> loan, service::Claim slot);

  [[nodiscard]] Sandbox& sandbox() const { return sandbox_; }
  [[nodiscard]] bool was_pooled() const { return was_pooled_; }

  /// Trades the run's place for a session's. It succeeds at once if that has been done.
  [[nodiscard]] Expected<void> become_session(service::Service& service, const service::Key& key);
  [[nodiscard]] bool is_session() const;

  /// Counts a call as under way until the claim is released.
  [[nodiscard]] service::Claim begin_call();
  /// How the clients have used the sandbox, with commands and file calls.
  [[nodiscard]] const UseClock& calls() const { return calls_; }

  /// The network can be open only from the first of these calls until as many of the second. The
  /// last call gives the refusals as warnings.
  void begin_command(egress::Recorder recorder, bool opens_network);
  [[nodiscard]] std::vector<std::string> end_command();

  /// Says that no guest code runs any more, which makes the removal cheaper.
  void expect_clean_exit();

 private:
  Sandbox& sandbox_;
  const bool was_pooled_;
  mutable std::mutex mutex_;
  service::Claim slot_;
  std::optional<service::Service::SessionClaims> session_claims_;
  // One of these two owns the sandbox. They come after the claims, so that it goes first.
  std::unique_ptr<Pool::Loan> loan_;
  std::shared_ptr<Sandbox> session_sandbox_;

  int commands_ = 0;
  egress::Ledger::RunId network_run_ = 0;
  UseClock calls_;
};

}  // namespace mayfly::container
