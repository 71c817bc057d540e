#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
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

/// Tracks the network use of one sandbox's current runs: whether the network is open, how many
/// connections and bytes they have used, and what they were refused.
///
/// A session's processes are runs too, so several can be under way. The proxy cannot tell their
/// connections apart. So the network is open only if none of them has turned it off, and the one
/// that began last gets the records.
///
/// All methods are thread-safe, and none waits for another thread's audit write. The limits must
/// outlive the ledger.
class Ledger {
 public:
  using RunId = std::uint64_t;

  explicit Ledger(const Network& limits) : limits_(limits) {}

  /// Resets the counters for a new run. If `open` is false, no connection can be made until the run
  /// ends, and no byte moves on an earlier one.
  RunId begin_run(Recorder recorder, bool open);
  /// Returns the run's first few refusals as warnings. The network closes with the last run, and
  /// decisions made between runs still go to that one's recorder.
  [[nodiscard]] std::vector<std::string> end_run(RunId id);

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

  struct Run {
    std::shared_ptr<const Recorder> recorder;
    bool is_open = false;
    std::vector<std::string> warnings{};
  };

  // The caller of these holds the mutex.
  void follow_runs();
  [[nodiscard]] std::string byte_limit_refusal() const;
  void add_warning(const Decision& refused);

  const Network& limits_;
  std::mutex mutex_;
  std::condition_variable_any opened_;
  std::map<RunId, Run> runs_;
  RunId last_run_ = 0;
  std::shared_ptr<const Recorder> recorder_;       // Writes in progress share its ownership.
  std::string_view closed_reason_ = between_runs;  // It is empty while the network is open.
  std::int64_t connections_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t records_ = 0;
  std::vector<std::string> warnings_between_runs_;  // The next run gets them.
};

}  // namespace mayfly::egress
