#pragma once

#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "plan/host_info.hpp"
#include "plan/sandbox_spec.hpp"
#include "policy/spec.hpp"

/// These functions fit a policy to a host. They do no I/O.
namespace mayfly {

/// Returns the spec of a sandbox for the language. Its image has only the language's first name;
/// a backend looks the image up afterwards, so that nothing is pulled for a policy that cannot run.
/// Fails as resolve_runtime and resolve_limits do.
[[nodiscard]] Expected<SandboxSpec> resolve(const PolicySpec& policy, const Language& language,
                                            const HostInfo& host);

/// Chooses the first of the policy's runtimes that the host has. Fails with "runtime_missing".
[[nodiscard]] Expected<Runtime> resolve_runtime(const PolicySpec& policy, const HostInfo& host);

/// Returns the limits as the host enforces them under the runtime that resolve_runtime chooses, if
/// there is one. Fails with "limit_unenforceable" if it lacks one that the policy does not waive.
[[nodiscard]] Expected<EnforcedLimits> resolve_limits(const PolicySpec& policy,
                                                      const HostInfo& host);

/// Returns the root's mode and all the scratch folders that a policy gives a sandbox.
[[nodiscard]] Mounts mounts_of(const Filesystem& filesystem);

/// Returns a warning for each limit that is not enforced.
[[nodiscard]] std::vector<std::string> limit_warnings(const EnforcedLimits& limits);

/// Returns ", which " and the runtime's weakness, to follow its name. It is empty if there is none.
[[nodiscard]] std::string weakness_clause(const RuntimeTraits& traits);

}  // namespace mayfly
