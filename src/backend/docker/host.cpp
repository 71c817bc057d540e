#include "backend/docker/host.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::docker {

Expected<void> check_platform(const Json& info) {
  const std::string system = text_of(member(info, "OSType"));
  std::string machine = text_of(member(info, "Architecture"));
  if (machine == "amd64") machine = "x86_64";
  if (machine == "arm64") machine = "aarch64";
  if (system == "linux" && machine == MAYFLY_ARCHITECTURE) return {};
  return fail(
      "engine_unsupported",
      fmt::format(
          "the engine's architecture is {}/{}, and this mayfly's supervisor is built for linux/{}",
          printable(system), printable(machine), MAYFLY_ARCHITECTURE),
      "Use a mayfly that was built for the engine's architecture, or another engine.");
}

Expected<void> fit_limits(const PolicySpec& policy, const Json& info, Fit& fit) {
  for (const auto& [limit, flag] : {std::pair{"memory", "MemoryLimit"},
                                    {"swap", "SwapLimit"},
                                    {"cpus", "CpuCfsQuota"},
                                    {"processes", "PidsLimit"}}) {
    if (member(info, flag) == true) continue;
    auto waived =
        go_without(policy, limit, fmt::format("it reports no {}", flag),
                   "Enable the cgroup controller (on cgroup v1, boot with cgroup_enable=memory "
                   "swapaccount=1; for a rootless engine, delegate it on cgroup v2)",
                   fit);
    if (!waived) return waived;
  }
  fit.nano_cpus = policy.limits.nano_cpus;
  if (const Json& cores = member(info, "NCPU");
      cores.is_number_unsigned() && cores > 0 && cores <= 1024) {
    fit.nano_cpus = std::min(fit.nano_cpus, cores.get<std::int64_t>() * nano_per_cpu);
  }
  return {};
}

Expected<void> fit_runtime(const PolicySpec& policy, const Json& info, Fit& fit) {
  const Json& runtimes = member(info, "Runtimes");
  const auto chosen =
      std::ranges::find_if(policy.runtimes, [&](auto& name) { return runtimes.contains(name); });
  const std::string& wanted = policy.runtimes.front();
  if (chosen == policy.runtimes.end()) {
    std::vector<std::string> names;
    for (const auto& entry : runtimes.items()) names.push_back(printable(entry.key()));
    return fail(
        "runtime_missing",
        fmt::format("the policy needs the runtime {}, and the engine has only {}",
                    join(policy.runtimes, " or "), join(names)),
        is_gvisor(wanted)
            ? how_to_get_gvisor
            : "Register it under \"runtimes\" in daemon.json, or list another in the policy.");
  }
  fit.runtime = *chosen;
  if (fit.runtime != wanted) {
    fit.warnings.push_back(
        fmt::format("the engine has no {}, so {} is used{}. {}", wanted, fit.runtime,
                    shares_kernel(fit.runtime) ? ", which shares the host's kernel" : "",
                    is_gvisor(wanted) ? how_to_get_gvisor : "Register it in daemon.json."));
  }
  // With a network stack of its own to set up, gVisor copies only the interfaces that are up.
  const std::string arguments = dump(member(runtimes[fit.runtime], "runtimeArgs"));
  fit.engine_loopback = is_gvisor(fit.runtime) && !contains(arguments, "network=none");
  return {};
}

Expected<Fit> fit_policy(const PolicySpec& policy, const Json& info) {
  Fit fit;
  return check_platform(info)
      .and_then([&] { return fit_runtime(policy, info, fit); })
      .and_then([&] { return fit_limits(policy, info, fit); })
      .map([&] { return fit; });
}

}  // namespace mayfly::docker
