#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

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

  /// Unless it is `open`, the run may make no connection.
  void begin_run(Recorder recorder, bool open);
  /// Gives the first few refusals, as warnings. Later ones go to the same recorder.
  [[nodiscard]] std::vector<std::string> end_run();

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
  Recorder recorder_;
  std::string_view closed_ = between_runs;  // why, or empty
  std::int64_t connections_ = 0;
  std::int64_t bytes_ = 0;
  std::int64_t records_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace mayfly::egress
