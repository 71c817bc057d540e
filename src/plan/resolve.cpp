#include "plan/resolve.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/waiver.hpp"

namespace mayfly {
namespace {

// Returns null if the host has none of the policy's runtimes.
const HostRuntime* first_available_runtime(const PolicySpec& policy, const HostInfo& host) {
  for (const std::string& name : policy.runtimes) {
    const auto found = std::ranges::find(host.runtimes, name, &HostRuntime::name);
    if (found != host.runtimes.end()) return &*found;
  }
  return nullptr;
}

Failure runtime_missing(const PolicySpec& policy, const HostInfo& host) {
  std::set<std::string> entries;
  for (const HostRuntime& runtime : host.runtimes) entries.insert(printable(runtime.engine_entry));
  const std::string available =
      entries.empty() ? "ones that mayfly cannot use"
                      : join(std::vector<std::string>(entries.begin(), entries.end()));
  return fail("runtime_missing",
              fmt::format("the policy needs the runtime {}, and the engine has only {}",
                          join(policy.runtimes, " or "), available),
              host.runtime_advice);
}

// The defaults for every pip in the sandbox, however it is started. A policy or a request may set
// others.
Environment pip_environment(const Network& network) {
  // With these, a plain `pip install` goes to the user site, even on Debian, and keeps no cache.
  Environment env{{"PIP_BREAK_SYSTEM_PACKAGES", "1"},
                  {"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
                  {"PIP_NO_CACHE_DIR", "1"}};
  if (!network.allow.empty()) {
    // The first retry comes at once, and only then does pip show why the proxy has refused it.
    env["PIP_RETRIES"] = "1";
    return env;
  }
  env["PIP_RETRIES"] = "0";
  // pip opens no connection for an index that is not a URL, and quotes it if a package is missing.
  env["PIP_INDEX_URL"] = "none: this sandbox has no network, so use the pypi policy to install";
  return env;
}

Environment environment_of(const PolicySpec& policy, const Commands& commands) {
  Environment env = guest_environment(policy);
  env.merge(pip_environment(policy.network));
  // A module gets the policy's variables as arguments. Its engine is native code, and a variable
  // such as LD_PRELOAD must not reach it.
  if (commands.runs_module) {
    for (const auto& [name, value] : policy.env) env.erase(name);
  }
  return env;
}

// Contest judges let a C or C++ program recurse for as long as it has memory.
Bytes stack_of(const Limits& limits, const Commands& commands) {
  if (limits.stack) return *limits.stack;
  if (commands.syntax != Syntax::c_or_cpp || commands.runs_module) return usual_stack;
  return std::clamp(limits.memory, usual_stack, max_stack);
}

// Returns why the sandbox cannot be restored from a checkpoint, or nothing if it can.
std::string_view obstacle_to_restoring(const SandboxSpec& spec, const HostInfo& host) {
  if (!host.can_restore) return "it needs runsc and `--engine oci`";
  if (!spec.commands.uses_bootstrap) return "it needs a Python that can use `preload`";
  if (!spec.mounts.read_only_root) return "it needs a read-only root";
  return {};
}

}  // namespace

Mounts mounts_of(const Filesystem& filesystem) {
  Mounts mounts{
      .read_only_root = filesystem.read_only,
      .scratch = {
          {.path = workspace_folder, .size = filesystem.workspace, .owned_by_guest = true},
          {.path = home_folder, .size = filesystem.workspace, .owned_by_guest = true},
          {.path = tmp_folder, .size = filesystem.tmp},
          {.path = shm_folder, .size = filesystem.shm, .executable = false},
      }};
  for (const auto& [path, size] : filesystem.scratch) {
    mounts.scratch.push_back({.path = path, .size = size, .owned_by_guest = true});
  }
  return mounts;
}

Expected<Runtime> resolve_runtime(const PolicySpec& policy, const HostInfo& host) {
  const HostRuntime* chosen = first_available_runtime(policy, host);
  if (chosen == nullptr) return runtime_missing(policy, host);

  Runtime runtime{.name = chosen->name,
                  .engine_entry = chosen->engine_entry,
                  .traits = traits_of(policy, chosen->name),
                  .omit_no_new_privileges = host.refuses_no_new_privileges,
                  .loses_memory_kills = host.loses_memory_kills};
  if (runtime.traits.is_gvisor()) {
    // gVisor copies only the interfaces that are up, so the engine must bring loopback up first.
    runtime.engine_loopback = chosen->copies_network;
    // gVisor refuses to start under a label, and no call of its guest reaches the host's kernel.
    runtime.disable_selinux_label = host.uses_selinux;
  }
  return runtime;
}

Expected<EnforcedLimits> resolve_limits(const PolicySpec& policy, const HostInfo& host) {
  EnforcedLimits limits{.memory = policy.limits.memory,
                        .nano_cpus = policy.limits.nano_cpus,
                        .processes = policy.limits.processes};
  if (host.cores) limits.nano_cpus = std::min(limits.nano_cpus, *host.cores * nano_per_cpu);
  for (const Limit limit : all_limits) {
    if (waives(policy, name_of(limit))) limits.waived.insert(limit);
  }

  for (const auto& [limit, obstacle] : host.missing_limits) {
    const auto waived = require_waiver(limit, obstacle, limits);
    if (!waived) return failure(waived);
  }

  const HostRuntime* runtime = first_available_runtime(policy, host);
  if (runtime != nullptr && runtime->ignores_cgroups) {
    // Only gVisor has this setting, and its own kernel limits the processes without a cgroup.
    for (const Limit limit : {Limit::memory, Limit::cpus}) {
      const auto waived = require_waiver(limit, *runtime->ignores_cgroups, limits);
      if (!waived) return failure(waived);
    }
  }
  return limits;
}

Expected<SandboxSpec> resolve(const PolicySpec& policy, const Language& language,
                              const HostInfo& host) {
  auto runtime = resolve_runtime(policy, host);
  if (!runtime) return failure(runtime);
  auto limits = resolve_limits(policy, host);
  if (!limits) return failure(limits);

  SandboxSpec spec;
  spec.runtime = std::move(*runtime);
  // A module runs on the host's own programs, so its language has no image. Messages put this name
  // after "the image".
  spec.image.name = language.images.empty() ? "of the host's programs" : language.images.front();
  spec.user = {policy.user.uid, policy.user.gid, policy.capabilities};
  spec.limits = std::move(*limits);
  spec.mounts = mounts_of(policy.filesystem);
  spec.commands = commands_for(policy, language);
  spec.limits.stack = stack_of(policy.limits, spec.commands);
  spec.env = environment_of(policy, spec.commands);

  const std::string& first_choice = policy.runtimes.front();
  if (spec.runtime.name != first_choice) {
    spec.warnings.push_back(fmt::format("the engine has no {}, so {} is used{}. {}", first_choice,
                                        spec.runtime.name, weakness_clause(spec.runtime.traits),
                                        host.runtime_advice));
  }
  if (language.checkpoint) {
    const std::string_view obstacle = obstacle_to_restoring(spec, host);
    spec.commands.is_restored = obstacle.empty();
    if (!obstacle.empty()) {
      spec.warnings.push_back(fmt::format("`checkpoint` has no effect here: {}", obstacle));
    }
  }
  for (std::string& warning : limit_warnings(spec.limits)) {
    spec.warnings.push_back(std::move(warning));
  }
  return spec;
}

std::vector<std::string> limit_warnings(const EnforcedLimits& limits) {
  std::vector<std::string> warnings;
  for (const Limit limit : limits.unenforced) warnings.push_back(waiver_warning(limit));
  return warnings;
}

std::string weakness_clause(const RuntimeTraits& traits) {
  if (traits.weakness.empty()) return "";
  return fmt::format(", which {}", traits.weakness);
}

}  // namespace mayfly
