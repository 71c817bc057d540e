#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "egress/allowlist.hpp"
#include "policy/spec.hpp"

namespace mayfly::egress {

struct Decision {
  Destination destination;
  std::string address;  ///< What the host resolved to, once that is known.
  std::string refusal;  ///< Why not; empty where it is allowed.
};

/// Writes a decision down. False if it could not, and then nothing is allowed.
using Recorder = std::function<bool(const Decision&)>;

/// What one sandbox's current run has used of the network, and was refused. Thread-safe.
class Ledger {
 public:
  explicit Ledger(const Network& limits) : limits_(limits) {}

  /// Unless it is `open`, the run may make no connection, and move no byte on an earlier one.
  void begin_run(Recorder recorder, bool open);
  /// Gives the first few refusals, as warnings. Later ones go to the same recorder.
  [[nodiscard]] std::vector<std::string> end_run();

  /// Waits until the network is open, and calls `action`, which must not block. The network cannot
  /// close meanwhile. False if the deadline or a stop request came first.
  [[nodiscard]] bool while_open(const std::function<void()>& action, Deadline deadline,
                                const std::stop_token& stop);

  /// These two count, and give the reason if that passes a limit.
  [[nodiscard]] std::string add_connection();
  [[nodiscard]] std::string add_bytes(std::size_t count);
  /// False if it was not written down.
  bool record(const Decision& decision);

 private:
  static constexpr std::string_view between_runs =
      "the network is open only while a run is under way";

  const Network& limits_;
  std::mutex mutex_;
  std::condition_variable_any opened_;
  Recorder recorder_;
  std::string_view closed_ = between_runs;  // why, or empty
  std::int64_t connections_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t records_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace mayfly::egress
