#include "plan/verify.hpp"

#include <fmt/core.h>

#include <cstdint>
#include <map>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/waiver.hpp"

namespace mayfly {
namespace {

// An engine records the limits that it was asked for, even where its runtime then ignores them.
// Only the supervisor's view of its cgroup shows which were dropped.
std::map<Limit, Obstacle> find_dropped_limits(const SandboxSpec& spec, const Observed& observed) {
  // A virtual machine's cgroups say nothing about those that hold the machine on the host.
  const bool is_virtual_machine = spec.runtime.traits.has_own_kernel() && !observed.gvisor;
  if (is_virtual_machine || !spec.limits.enforces(Limit::memory)) return {};

  std::map<Limit, Obstacle> dropped;
  if (observed.memory_limit > spec.limits.memory.count) {
    const Obstacle outside_cgroup{
        fmt::format("{} started the sandbox outside its cgroup", spec.runtime.name),
        "Look for an argument such as --ignore-cgroups in the runtime's entry, its "
        "configuration or a script that wraps it"};
    // The other limits are in the same cgroup, but gVisor's kernel limits the processes itself.
    dropped[Limit::memory] = outside_cgroup;
    dropped[Limit::cpus] = outside_cgroup;
    if (!observed.gvisor) dropped[Limit::processes] = outside_cgroup;
  } else if (observed.swap_limit > 0) {
    dropped[Limit::swap] = {"the sandbox's cgroup has no limit on swap",
                            "Boot with swapaccount=1, on a kernel that counts swap"};
  }
  return dropped;
}

}  // namespace

std::vector<std::string> find_violations(const SandboxSpec& spec, const Observed& observed) {
  std::vector<std::string> violations;
  if (observed.uid != spec.user.uid || observed.gid != spec.user.gid) {
    violations.push_back(fmt::format("it runs as user {}:{}", observed.uid, observed.gid));
  }
  const std::uint64_t extra_capabilities =
      static_cast<std::uint64_t>(observed.capabilities) & ~capability_mask(spec.user);
  if (extra_capabilities != 0) {
    violations.push_back(fmt::format("it has the capabilities {:#x}", extra_capabilities));
  }
  if (!observed.no_new_privileges) violations.emplace_back("it can gain privileges");
  if (spec.mounts.read_only_root && !observed.read_only_root) {
    violations.emplace_back("its root is writable");
  }
  if (spec.runtime.traits.is_gvisor() && !observed.gvisor) {
    violations.emplace_back("its kernel is not gVisor");
  }
  if (!spec.runtime.traits.has_own_kernel()) {
    if (!observed.seccomp) violations.emplace_back("it has no system-call filter");
    for (const std::string& path : observed.exposed_paths) {
      violations.push_back(fmt::format("the host's {} is open to it", printable(path)));
    }
  }
  for (const std::string& name : observed.interfaces) {
    if (name != "lo") violations.push_back("it has the network interface " + printable(name));
  }
  for (const std::string& difference : observed.fork_differences) {
    violations.push_back(
        fmt::format("its interpreter differs from its supervisor in {}", printable(difference)));
  }
  return violations;
}

Expected<std::vector<std::string>> verify_sandbox(const SandboxSpec& spec,
                                                  const Observed& observed) {
  const std::vector<std::string> violations = find_violations(spec, observed);
  if (!violations.empty()) {
    return fail("sandbox_too_loose",
                "the sandbox is looser than the policy: " + join(violations, "; "),
                "Check the engine's runtimes in daemon.json, and any proxy in front of it.");
  }

  EnforcedLimits limits = spec.limits;
  std::vector<std::string> warnings;
  for (const auto& [limit, obstacle] : find_dropped_limits(spec, observed)) {
    if (!limits.enforces(limit)) continue;
    const auto waived = require_waiver(limit, obstacle, limits);
    if (!waived) return failure(waived);
    warnings.push_back(waiver_warning(limit));
  }
  return warnings;
}

}  // namespace mayfly
