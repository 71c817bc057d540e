#include "backend/docker/host.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backend/docker/podman.hpp"
#include "backend/gvisor.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::docker {
namespace {

// The value of the last such flag among a runtime's arguments, in any of the forms that runsc
// takes.
std::optional<std::string> runtime_flag(const Json& entry, const std::string& name,
                                        bool is_boolean) {
  std::optional<std::string> value;
  bool value_follows = false;
  for (const Json& argument : member(entry, "runtimeArgs")) {
    std::string text = text_of(argument);
    if (std::exchange(value_follows, false)) {
      value = text;
      continue;
    }
    if (text.starts_with("--")) text.erase(0, 1);
    if (text.starts_with("-" + name + "=")) value = text.substr(name.size() + 2);
    if (text == "-" + name && is_boolean) value = "true";
    value_follows = text == "-" + name && !is_boolean;
  }
  return value;
}

// gVisor's own kernel limits the guest's processes, with or without a cgroup.
Expected<void> fit_ignored_cgroups(const PolicySpec& policy, const Json& info, Fit& fit) {
  const std::string& entry = runtime_entry_of(fit);
  const auto flag = runtime_flag(member(member(info, "Runtimes"), entry), "ignore-cgroups", true);
  if (!flag || is_one_of(to_lower(*flag), "0 f false")) return {};
  for (const char* limit : {"memory", "cpus"}) {
    if (fit.unenforced.contains(limit)) continue;
    auto waived = go_without(
        policy, limit, fmt::format("its runtime {} has the argument --ignore-cgroups", entry),
        fmt::format("Give mayfly an entry without it (`{}`)", gvisor::how_to_register), fit);
    if (!waived) return waived;
  }
  return {};
}

// The name under which the engine has a policy's runtime; empty if it has none.
std::string find_entry(const Json& runtimes, const std::string& runtime) {
  if (runtime == "runsc" && runtimes.contains(gvisor::own_entry)) return gvisor::own_entry;
  return runtimes.contains(runtime) ? runtime : "";
}

bool uses_selinux(const Json& info) {
  const Json& options = member(info, "SecurityOptions");
  return std::any_of(options.begin(), options.end(), [](const Json& option) {
    return is_one_of("name=selinux", text_of(option), ',');
  });
}

}  // namespace

const std::string& runtime_entry_of(const Fit& fit) {
  return fit.runtime_entry.empty() ? fit.runtime : fit.runtime_entry;
}

bool is_snap(const Json& info) {
  return text_of(member(info, "DockerRootDir")).starts_with("/var/snap/") ||
         text_of(member(info, "OperatingSystem")).starts_with("Ubuntu Core");
}

bool loses_memory_kills(const Json& info) { return member(info, "CgroupDriver") == "systemd"; }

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
  return fit_ignored_cgroups(policy, info, fit);
}

std::string advice_for(const std::string& runtime, const Json& info) {
  if (info.contains("BuildahVersion")) return podman::how_to_choose_runtime;
  if (!traits_of(runtime).is_gvisor())
    return "Register it under \"runtimes\" in daemon.json, or list another in the policy.";
  return fmt::format("{} Then run: {}", gvisor::how_to_install, gvisor::how_to_register);
}

Expected<void> fit_runtime(const PolicySpec& policy, const Json& info, Fit& fit) {
  const Json& runtimes = member(info, "Runtimes");
  const auto chosen = std::ranges::find_if(
      policy.runtimes, [&](auto& name) { return !find_entry(runtimes, name).empty(); });
  const std::string& wanted = policy.runtimes.front();
  const std::string fix = advice_for(wanted, info);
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
  const std::string entry = find_entry(runtimes, fit.runtime);
  if (entry != fit.runtime) fit.runtime_entry = entry;
  if (fit.runtime != wanted) {
    const std::string_view weakness = traits_of(policy, fit.runtime).weakness;
    fit.warnings.push_back(fmt::format("the engine has no {}, so {} is used{}{}. {}", wanted,
                                       fit.runtime, weakness.empty() ? "" : ", which ", weakness,
                                       fix));
  }
  if (traits_of(fit.runtime).is_gvisor()) {
    // With a network stack of its own to set up, gVisor copies only the interfaces that are up.
    fit.engine_loopback = runtime_flag(runtimes[entry], "network", false) != "none";
    // gVisor refuses to start under a label, and no call of its guest reaches the host's kernel.
    fit.disable_selinux_label = uses_selinux(info);
  }
  fit.omit_no_new_privileges = is_snap(info);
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
