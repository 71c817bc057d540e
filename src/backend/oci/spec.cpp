#include "backend/oci/spec.hpp"

#include "policy/runtime_traits.hpp"
#include "wire/frames.hpp"

namespace mayfly::oci {
namespace {

Json mount(std::string_view target, std::string_view type, std::string_view source,
           const wire::Texts& options) {
  return {{"destination", target}, {"type", type}, {"source", source}, {"options", options}};
}

Json mounts(const local::Plan& plan) {
  const wire::Texts inert{"nosuid", "noexec", "nodev", "ro"};
  Json list =
      Json::array({mount("/proc", "proc", "proc", {"nosuid", "noexec", "nodev"}),
                   mount("/dev", "tmpfs", "tmpfs", {"nosuid", "mode=755", "size=65536"}),
                   mount("/dev/pts", "devpts", "devpts",
                         {"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}),
                   mount("/sys", "sysfs", "sysfs", inert),
                   // Node and Java size their heaps by it.
                   mount("/sys/fs/cgroup", "cgroup", "cgroup", inert),
                   mount(wire::volume_path, "bind", plan.layer + std::string(wire::volume_path),
                         {"bind", "ro", "nosuid", "nodev"})});
  for (const wire::Scratch& scratch : wire::scratch_folders(plan.confinement)) {
    wire::Texts options = wire::tmpfs_options(scratch, plan.confinement);
    options.insert(options.end(), {"nosuid", "nodev", scratch.executable ? "exec" : "noexec"});
    list.push_back(mount(scratch.path, "tmpfs", "tmpfs", options));
  }
  return list;
}

// The cgroup has these already. A runtime that makes a virtual machine sizes it by them.
Json resources(const local::CgroupLimits& limits) {
  Json wanted{{"devices", Json::array({{{"allow", false}, {"access", "rwm"}}})}};
  if (limits.memory) wanted["memory"]["limit"] = *limits.memory;
  if (limits.memory && limits.no_swap) wanted["memory"]["swap"] = *limits.memory;
  if (limits.cpu_quota)
    wanted["cpu"] = {{"quota", *limits.cpu_quota}, {"period", wire::cpu_period}};
  if (limits.tasks) wanted["pids"]["limit"] = *limits.tasks;
  return wanted;
}

Json process(const PolicySpec& policy) {
  Json capabilities = Json::array();
  for (const std::string& name : policy.capabilities) capabilities.push_back("CAP_" + name);
  const auto rlimit = [](const char* type, std::int64_t value) {
    return Json{{"type", type}, {"soft", value}, {"hard", value}};
  };
  Json rlimits =
      Json::array({rlimit("RLIMIT_CORE", 0), rlimit("RLIMIT_NOFILE", wire::max_descriptors)});
  if (traits_of(policy.runtimes.front()).is_gvisor())
    rlimits.push_back(rlimit("RLIMIT_NPROC", policy.limits.processes));
  // As under Docker, only root holds the capabilities that it may have.
  const Json held = policy.user.uid == 0 ? capabilities : Json::array();
  return {
      {"args", local::supervisor_command()},
      // The first frame brings the guest's variables. Without HOME the runtime would look one up.
      {"env", Json::array({"HOME=/home/user"})},
      {"cwd", "/workspace"},
      {"user", {{"uid", policy.user.uid}, {"gid", policy.user.gid}}},
      {"capabilities", {{"bounding", capabilities}, {"permitted", held}, {"effective", held}}},
      {"noNewPrivileges", true},
      {"oomScoreAdj", 0},
      {"rlimits", std::move(rlimits)}};
}

}  // namespace

Json runtime_spec(const local::Plan& plan, const std::string& root) {
  Json namespaces = Json::array();
  for (const char* type : {"pid", "network", "ipc", "uts", "mount", "cgroup"})
    namespaces.push_back({{"type", type}});
  return {{"ociVersion", "1.0.2"},
          {"hostname", "sandbox"},
          {"root", {{"path", root}, {"readonly", plan.policy.filesystem.read_only}}},
          {"process", process(plan.policy)},
          {"mounts", mounts(plan)},
          {"linux",
           {{"namespaces", std::move(namespaces)},
            {"cgroupsPath", plan.cgroup_path},
            {"resources", resources(plan.limits)},
            {"sysctl", {{"net.ipv4.ip_unprivileged_port_start", "0"}}},
            {"maskedPaths", wire::masked_paths},
            {"readonlyPaths", wire::read_only_paths}}}};
}

}  // namespace mayfly::oci
