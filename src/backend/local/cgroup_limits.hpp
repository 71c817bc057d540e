#pragma once

#include <cstdint>
#include <optional>

#include "plan/sandbox_spec.hpp"

namespace mayfly::local {

/// The values of a sandbox's cgroup. A value is empty if its limit is not enforced.
struct CgroupLimits {
  std::optional<std::int64_t> memory{};
  bool no_swap = false;
  std::optional<std::int64_t> cpu_quota{};  ///< Microseconds in each `wire::cpu_period`.
  std::optional<std::int64_t> tasks{};
};

/// Translates a spec's limits. `runtime_tasks` is the number of processes and threads of the
/// runtime itself that share the cgroup. A pure function.
[[nodiscard]] CgroupLimits cgroup_limits_of(const SandboxSpec& spec,
                                            std::int64_t runtime_tasks = 0);

}  // namespace mayfly::local
