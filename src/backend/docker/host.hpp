#pragma once

#include <string>

#include "base/json.hpp"
#include "mayfly/error.hpp"
#include "plan/host_info.hpp"

/// These functions read `info`, the engine's reply to GET /info. They do no I/O.
namespace mayfly::docker {

/// Fails with "engine_unsupported" unless the engine can run this build's supervisor.
[[nodiscard]] Expected<void> check_platform(const Json& info);

/// Describes the engine's host. The advice in it is about `wanted_runtime`.
[[nodiscard]] HostInfo host_info_of(const Json& info, const std::string& wanted_runtime);

/// Says how to get a runtime that the engine lacks.
[[nodiscard]] std::string advice_for(const std::string& runtime, const Json& info);

/// Whether Docker was installed as a snap, whose AppArmor profile refuses to start a program with
/// no-new-privileges set.
[[nodiscard]] bool is_snap(const Json& info);

}  // namespace mayfly::docker
