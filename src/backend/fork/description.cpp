#include "backend/fork/description.hpp"

#include "backend/common/confinement.hpp"
#include "backend/fork/template_rules.hpp"
#include "backend/local/template_limits.hpp"
#include "wire/fork_protocol.hpp"

namespace mayfly::forking {
namespace {

Json describe_template(const PolicySpec& policy, const SandboxSpec& spec) {
  if (!may_have_template(policy, spec)) return nullptr;
  return {{"command", spec.commands.run},
          {"preload", spec.commands.preload},
          {"max_forks", local::max_copies},
          {"max_age_seconds", std::chrono::seconds(local::max_template_age).count()}};
}

Json describe_scratch(const Mounts& mounts) {
  Json folders = Json::array();
  for (const ScratchFolder& folder : mounts.in_mount_order()) {
    folders.push_back({{"path", folder.path},
                       {"bytes", folder.size.count},
                       {"owned_by_guest", folder.owned_by_guest},
                       {"executable", folder.executable}});
  }
  return folders;
}

}  // namespace

Json describe(const PolicySpec& policy, const SandboxSpec& spec) {
  const Json user{
      {"uid", spec.user.uid}, {"gid", spec.user.gid}, {"capabilities", spec.user.capabilities}};
  const Json cgroup{{"memory_bytes", spec.limits.memory.count},
                    {"swap_bytes", 0},
                    {"cpu_quota_micros", cpu_quota_of(spec.limits)},
                    {"cpu_period_micros", wire::cpu_period},
                    {"tasks", host_task_limit(spec)}};
  return {{"runtime", spec.runtime.name},
          {"image", spec.image.name},
          {"template", describe_template(policy, spec)},
          {"namespaces", wire::fork_namespaces},
          {"user", user},
          {"cgroup", cgroup},
          {"read_only_root", spec.mounts.read_only_root},
          {"scratch", describe_scratch(spec.mounts)},
          {"masked_paths", wire::masked_paths},
          {"read_only_paths", wire::read_only_paths}};
}

}  // namespace mayfly::forking
