#include "backend/docker/host.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backend/docker/podman.hpp"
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
  // Such an engine may report what the kernel has, and then ignore every limit.
  const bool without_cgroups =
      member(info, "CgroupDriver") == "none" ||
      (member(info, "Rootless") == true && member(info, "CgroupVersion") == "1");
  for (const auto& [limit, flag] : {std::pair{"memory", "MemoryLimit"},
                                    {"swap", "SwapLimit"},
                                    {"cpus", "CpuCfsQuota"},
                                    {"processes", "PidsLimit"}}) {
    if (!without_cgroups && member(info, flag) == true) continue;
    auto waived =
        go_without(policy, limit,
                   without_cgroups ? "it is rootless, and has no cgroups"
                                   : fmt::format("it reports no {}", flag),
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

const char* advice_for(const std::string& runtime, const Json& info) {
  if (info.contains("BuildahVersion")) return podman::how_to_choose_runtime;
  if (!is_gvisor(runtime))
    return "Register it under \"runtimes\" in daemon.json, or list another in the policy.";
  return "Install gVisor (apt-get install runsc, or see gvisor.dev/docs/user_guide/install), then "
         "run: sudo runsc install -- --network=none && sudo systemctl reload docker";
}

Expected<void> fit_runtime(const PolicySpec& policy, const Json& info, Fit& fit) {
  const Json& runtimes = member(info, "Runtimes");
  const auto chosen =
      std::ranges::find_if(policy.runtimes, [&](auto& name) { return runtimes.contains(name); });
  const std::string& wanted = policy.runtimes.front();
  const char* fix = advice_for(wanted, info);
  if (chosen == policy.runtimes.end()) {
    std::vector<std::string> names;
    for (const auto& entry : runtimes.items()) names.push_back(printable(entry.key()));
    return fail("runtime_missing",
                fmt::format("the policy needs the runtime {}, and the engine has only {}",
                            join(policy.runtimes, " or "),
                            names.empty() ? "ones that mayfly cannot use" : join(names)),
                fix);
  }
  fit.runtime = *chosen;
  if (fit.runtime != wanted) {
    fit.warnings.push_back(
        fmt::format("the engine has no {}, so {} is used{}. {}", wanted, fit.runtime,
                    shares_kernel(fit.runtime) ? ", which shares the host's kernel" : "", fix));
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
