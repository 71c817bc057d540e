#pragma once

#include "base/json.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly::forking {

/// Says what mayfly makes for a spec under `runtime: fork`, for `mayfly explain`. A pure function.
[[nodiscard]] Json describe(const PolicySpec& policy, const SandboxSpec& spec);

}  // namespace mayfly::forking
