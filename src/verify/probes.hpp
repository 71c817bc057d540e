#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "mayfly/runner.hpp"
#include "verify/controls.hpp"

namespace mayfly::verify {

/// One thing that a guest must not be able to do.
struct Probe {
  /// What happened inside the sandbox.
  enum class Outcome {
    not_tried,
    stopped,
    got_through,
    unjudged,  ///< The guest neither got through, nor was stopped in the way that the probe tests.
  };

  std::string name;
  Control outside;
  Outcome outcome = Outcome::unjudged;
  std::string inside{};  ///< The outcome in a few words, for the report.
};

/// Median times of a trivial run, in milliseconds.
struct Latency {
  double start = 0;  ///< The part of a cold run in which the code is not running.
  double run = 0;    ///< The part of a cold run in which the code runs.
  double warm = 0;   ///< A whole run in a sandbox from the pool.
};

/// What `mayfly verify` has found.
struct Proof {
  std::string runtime;
  std::vector<Probe> probes;
  Latency latency;
};

/// Tries each probe outside a sandbox and inside one, using the policy's Python. It fails if the
/// policy has no Python or a sandbox cannot run. A probe that gets through is data, not an error.
/// It sets an environment variable and forks, so no other thread may be at work.
[[nodiscard]] Expected<Proof> prove(const Policy& policy, const RunnerOptions& options,
                                    const std::stop_token& stop);

}  // namespace mayfly::verify
