#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "egress/allowlist.hpp"
#include "policy/spec.hpp"

namespace mayfly::egress {

/// What the proxy decided about one connection.
struct Decision {
  Destination destination;
  std::string address;  ///< The address that the host resolved to, once that is known.
  std::string refusal;  ///< Why the connection is refused. It is empty if it is allowed.
};

/// Writes a decision to the audit log. It returns false if the write failed, and the connection is
/// then refused. A recorder may block. Several threads may call it at once, even after its run has
/// ended, so it must be thread-safe and keep alive whatever it uses.
using Recorder = std::function<bool(const Decision&)>;

/// Tracks the network use of one sandbox's current run: whether the network is open, how many
/// connections and bytes the run has used, and what it was refused.
///
/// All methods are thread-safe, and none waits for another thread's audit write. The limits must
/// outlive the ledger.
class Ledger {
 public:
  explicit Ledger(const Network& limits) : limits_(limits) {}

  /// Resets the counters for a new run. If `open` is false, the run can make no connection, and can
  /// move no byte on a connection of an earlier run.
  void begin_run(Recorder recorder, bool open);
  /// Closes the network, and returns the run's first few refusals as warnings. Decisions made
  /// between runs still go to this run's recorder.
  [[nodiscard]] std::vector<std::string> end_run();

  /// Waits until the network is open, and then calls `action`. The network cannot close during that
  /// call, so `action` must not block. Returns false if the deadline or a stop request came first.
  [[nodiscard]] bool while_open(const std::function<void()>& action, Deadline deadline,
                                const std::stop_token& stop);

  /// Counts a new connection. Returns the reason to refuse it, or an empty string.
  [[nodiscard]] std::string add_connection();
  /// Counts bytes that were sent. Returns the reason to end the connection, or an empty string.
  [[nodiscard]] std::string add_bytes(std::size_t count);
  /// Passes the decision to the run's recorder and waits for it. Returns false if the decision was
  /// not written. The network may close during the wait.
  bool record(const Decision& decision);

 private:
  static constexpr std::string_view between_runs =
      "the network is open only while a run is under way";

  // The caller of these two holds the mutex.
  [[nodiscard]] std::string byte_limit_refusal() const;
  void add_warning(const Decision& refused);

  const Network& limits_;
  std::mutex mutex_;
  std::condition_variable_any opened_;
  std::shared_ptr<const Recorder> recorder_;       // Writes in progress share its ownership.
  std::string_view closed_reason_ = between_runs;  // It is empty while the network is open.
  std::int64_t connections_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t records_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace mayfly::egress
