#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "policy/spec.hpp"

namespace mayfly::docker {

/// How a policy is run on one engine.
struct Fit {
  std::string runtime;
  std::int64_t nano_cpus = 0;  ///< The policy's, or all that the host has if that is less.
  bool engine_loopback = false;
  std::set<std::string> unenforced;
  std::vector<std::string> warnings;

  bool operator==(const Fit&) const = default;
};

/// These read the engine's GET /info. Each fails where the engine lacks what the policy needs.
[[nodiscard]] Expected<void> check_platform(const Json& info);
[[nodiscard]] Expected<void> fit_limits(const PolicySpec& policy, const Json& info, Fit& fit);
[[nodiscard]] Expected<void> fit_runtime(const PolicySpec& policy, const Json& info, Fit& fit);
/// All three.
[[nodiscard]] Expected<Fit> fit_policy(const PolicySpec& policy, const Json& info);

constexpr const char* how_to_get_gvisor =
    "Install gVisor (apt-get install runsc, or see gvisor.dev/docs/user_guide/install), then run: "
    "sudo runsc install -- --network=none && sudo systemctl reload docker";

}  // namespace mayfly::docker
