#pragma once

#include "backend/fit.hpp"
#include "base/json.hpp"

namespace mayfly::docker {

/// These read the engine's GET /info. Each fails where the engine lacks what the policy needs.
[[nodiscard]] Expected<void> check_platform(const Json& info);
[[nodiscard]] Expected<void> fit_runtime(const PolicySpec& policy, const Json& info, Fit& fit);
/// After fit_runtime, since a runtime's arguments can turn limits off.
[[nodiscard]] Expected<void> fit_limits(const PolicySpec& policy, const Json& info, Fit& fit);
/// All three.
[[nodiscard]] Expected<Fit> fit_policy(const PolicySpec& policy, const Json& info);

/// How to get a runtime that the engine lacks.
[[nodiscard]] std::string advice_for(const std::string& runtime, const Json& info);

/// The name to give the engine for the fit's runtime.
[[nodiscard]] const std::string& runtime_entry_of(const Fit& fit);

/// Whether the report of a kill for memory can be lost: systemd may delete a dead container's
/// cgroup before containerd has read it.
[[nodiscard]] bool loses_memory_kills(const Json& info);

/// Whether Docker was installed as a snap, whose AppArmor profile refuses to start a program with
/// no-new-privileges set.
[[nodiscard]] bool is_snap(const Json& info);

}  // namespace mayfly::docker
