#pragma once

#include <string>
#include <vector>

#include "mayfly/runner.hpp"
#include "verify/controls.hpp"

namespace mayfly::verify {

/// One thing that a guest must not be able to do.
struct Probe {
  std::string name;
  Control outside;
  /// What happened inside the sandbox. It is `unjudged` if the guest neither got through, nor was
  /// stopped in the way that the probe is about.
  enum class Outcome { not_tried, stopped, passed, unjudged } outcome = Outcome::unjudged;
  std::string inside{};
};

/// Medians, in milliseconds.
struct Latency {
  double start = 0;
  double run = 0;
  double warm = 0;
};

struct Proof {
  std::string runtime;
  std::vector<Probe> probes;
  Latency latency;
};

/// Tries each probe outside a sandbox and in one, with the policy's Python. It sets a variable and
/// forks, so no other thread may be at work.
[[nodiscard]] Expected<Proof> prove(const Policy& policy, const RunnerOptions& options,
                                    const std::stop_token& stop);

}  // namespace mayfly::verify
