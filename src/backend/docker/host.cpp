#include "backend/docker/host.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "backend/common/gvisor.hpp"
#include "backend/docker/podman.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::docker {
namespace {

constexpr std::int64_t max_plausible_cores = 1024;

struct LimitField {
  Limit limit;
  const char* field;  // The field of /info that says whether the engine can enforce the limit.
};

constexpr std::array limit_fields{
    LimitField{Limit::memory, "MemoryLimit"}, LimitField{Limit::swap, "SwapLimit"},
    LimitField{Limit::cpus, "CpuCfsQuota"}, LimitField{Limit::processes, "PidsLimit"}};

enum class FlagKind { boolean, with_value };

// Returns the value of a flag's last occurrence among a runtime's arguments. runsc accepts one dash
// or two, and a value after "=" or, unless the flag is boolean, in the next argument.
std::optional<std::string> runtime_flag(const Json& entry, const std::string& name, FlagKind kind) {
  const std::string flag = "-" + name;
  std::optional<std::string> value;
  bool value_follows = false;
  for (const Json& item : member(entry, "runtimeArgs")) {
    std::string argument = text_of(item);
    if (value_follows) {
      value = argument;
      value_follows = false;
      continue;
    }
    if (argument.starts_with("--")) argument.erase(0, 1);
    if (argument.starts_with(flag + "=")) {
      value = argument.substr(flag.size() + 1);
    } else if (argument == flag && kind == FlagKind::boolean) {
      value = "true";
    } else if (argument == flag) {
      value_follows = true;
    }
  }
  return value;
}

HostRuntime describe_runtime(const std::string& name, const std::string& entry_name,
                             const Json& entry) {
  HostRuntime runtime{.name = name, .engine_entry = entry_name};
  runtime.copies_network = runtime_flag(entry, "network", FlagKind::with_value) != "none";
  const auto ignores_cgroups = runtime_flag(entry, "ignore-cgroups", FlagKind::boolean);
  if (ignores_cgroups && !is_one_of(to_lower(*ignores_cgroups), "0 f false")) {
    runtime.ignores_cgroups = {
        fmt::format("its runtime {} has the argument --ignore-cgroups", entry_name),
        fmt::format("Give mayfly an entry without it (`{}`)", gvisor::how_to_register)};
  }
  return runtime;
}

std::vector<HostRuntime> runtimes_of(const Json& info) {
  const Json& entries = member(info, "Runtimes");
  std::vector<HostRuntime> runtimes;
  // mayfly's own entry for gVisor comes first, so that it is preferred to the usual one.
  if (entries.contains(gvisor::own_entry)) {
    runtimes.push_back(
        describe_runtime(gvisor::usual_entry, gvisor::own_entry, entries[gvisor::own_entry]));
  }
  for (const auto& entry : entries.items()) {
    runtimes.push_back(describe_runtime(entry.key(), entry.key(), entry.value()));
  }
  return runtimes;
}

std::map<Limit, Obstacle> missing_limits_of(const Json& info) {
  constexpr const char* cure =
      "Enable the cgroup controller (on cgroup v1, boot with cgroup_enable=memory "
      "swapaccount=1; for a rootless engine, delegate it on cgroup v2)";
  // An engine without cgroups may report what the kernel has, and then ignore every limit.
  const bool is_rootless_on_v1 =
      member(info, "Rootless") == true && member(info, "CgroupVersion") == "1";
  const bool has_no_cgroups = member(info, "CgroupDriver") == "none" || is_rootless_on_v1;

  std::map<Limit, Obstacle> missing;
  for (const auto& [limit, field] : limit_fields) {
    if (has_no_cgroups) {
      missing[limit] = {"it is rootless, and has no cgroups", cure};
    } else if (member(info, field) != true) {
      missing[limit] = {fmt::format("it reports no {}", field), cure};
    }
  }
  return missing;
}

std::optional<std::int64_t> cores_of(const Json& info) {
  const Json& cores = member(info, "NCPU");
  if (!cores.is_number_unsigned() || cores == 0 || cores > max_plausible_cores) return std::nullopt;
  return cores.get<std::int64_t>();
}

bool uses_selinux(const Json& info) {
  const Json& options = member(info, "SecurityOptions");
  return std::any_of(options.begin(), options.end(), [](const Json& option) {
    return is_one_of("name=selinux", text_of(option), ',');
  });
}

}  // namespace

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

HostInfo host_info_of(const Json& info, const std::string& wanted_runtime) {
  return {.runtimes = runtimes_of(info),
          .runtime_advice = advice_for(wanted_runtime, info),
          .missing_limits = missing_limits_of(info),
          .cores = cores_of(info),
          .uses_selinux = uses_selinux(info),
          .refuses_no_new_privileges = is_snap(info),
          // systemd may delete a dead container's cgroup before containerd has read it.
          .loses_memory_kills = member(info, "CgroupDriver") == "systemd"};
}

std::string advice_for(const std::string& runtime, const Json& info) {
  const bool is_podman = info.contains("BuildahVersion");
  if (is_podman) return podman::how_to_choose_runtime;
  if (traits_of(runtime).is_gvisor()) {
    return fmt::format("{} Then run: {}", gvisor::how_to_install, gvisor::how_to_register);
  }
  return "Register it under \"runtimes\" in daemon.json, or list another in the policy.";
}

bool is_snap(const Json& info) {
  return text_of(member(info, "DockerRootDir")).starts_with("/var/snap/") ||
         text_of(member(info, "OperatingSystem")).starts_with("Ubuntu Core");
}

}  // namespace mayfly::docker
