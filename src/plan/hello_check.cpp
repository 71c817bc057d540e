#include "plan/hello_check.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly {
namespace {

// An engine records the limits that it was asked for, even where its runtime then ignores them.
Expected<void> check_limits(const wire::Hello& found, const PolicySpec& policy,
                            const SandboxFacts& facts, Fit& fit) {
  // A virtual machine's cgroups say nothing of those that hold it on the host.
  const bool is_machine = traits_of(policy, facts.runtime).has_own_kernel() && !found.gvisor;
  if (is_machine || facts.unenforced.contains("memory")) return {};
  const auto require_waiver = [&](const char* limit, const std::string& cause, const char* cure) {
    return facts.unenforced.contains(limit) ? Expected<void>()
                                            : go_without(policy, limit, cause, cure, fit);
  };
  if (found.memory_limit > policy.limits.memory.count) {
    // The other limits are in the same cgroup. gVisor's kernel limits the processes itself.
    for (const char* limit : {"memory", "cpus", "processes"}) {
      if (found.gvisor && limit == std::string_view("processes")) continue;
      auto waived = require_waiver(
          limit, fmt::format("{} started the sandbox outside its cgroup", facts.runtime),
          "Look for an argument such as --ignore-cgroups in the runtime's entry, its "
          "configuration or a script that wraps it");
      if (!waived) return waived;
    }
  } else if (found.swap_limit > 0) {
    return require_waiver("swap", "the sandbox's cgroup has no limit on swap",
                          "Boot with swapaccount=1, on a kernel that counts swap");
  }
  return {};
}

}  // namespace

std::vector<std::string> looseness(const wire::Hello& found, const PolicySpec& policy,
                                   const std::string& runtime) {
  std::vector<std::string> loose;
  if (found.uid != policy.user.uid || found.gid != policy.user.gid) {
    loose.push_back(fmt::format("it runs as user {}:{}", found.uid, found.gid));
  }
  const auto extra = static_cast<std::uint64_t>(found.capabilities) & ~capability_bits(policy);
  if (extra != 0) loose.push_back(fmt::format("it has the capabilities {:#x}", extra));
  if (!found.no_new_privileges) loose.emplace_back("it can gain privileges");
  if (policy.filesystem.read_only && !found.read_only_root)
    loose.emplace_back("its root is writable");
  if (traits_of(runtime).is_gvisor() && !found.gvisor)
    loose.emplace_back("its kernel is not gVisor");
  if (!traits_of(policy, runtime).has_own_kernel()) {
    if (!found.seccomp) loose.emplace_back("it has no system-call filter");
    for (const std::string& path : found.exposed_paths)
      loose.push_back(fmt::format("the host's {} is open to it", printable(path)));
  }
  for (const std::string& name : found.interfaces) {
    if (name != "lo") loose.push_back("it has the network interface " + printable(name));
  }
  return loose;
}

Expected<std::vector<std::string>> check_hello(const wire::Hello& found, const PolicySpec& policy,
                                               const SandboxFacts& facts) {
  if (const auto loose = looseness(found, policy, facts.runtime); !loose.empty()) {
    return fail("sandbox_too_loose", "the sandbox is looser than the policy: " + join(loose, "; "),
                "Check the engine's runtimes in daemon.json, and any proxy in front of it.");
  }
  Fit fit;
  return check_limits(found, policy, facts, fit).map([&] { return fit.warnings; });
}

}  // namespace mayfly
