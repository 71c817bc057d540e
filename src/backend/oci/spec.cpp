#include "backend/oci/spec.hpp"

#include <fmt/core.h>

#include "backend/common/confinement.hpp"
#include "wire/frames.hpp"

namespace mayfly::oci {
namespace {

Json mount(std::string_view target, std::string_view type, std::string_view source,
           const wire::Texts& options) {
  return {{"destination", target}, {"type", type}, {"source", source}, {"options", options}};
}

Json scratch_mount(const ScratchFolder& folder, const GuestUser& user) {
  wire::Texts options{fmt::format("size={}", folder.size.count)};
  if (folder.owned_by_guest) {
    options.emplace_back("mode=0755");
    options.push_back(fmt::format("uid={}", user.uid));
    options.push_back(fmt::format("gid={}", user.gid));
  } else {
    options.emplace_back("mode=1777");
  }
  options.insert(options.end(), {"nosuid", "nodev", folder.executable ? "exec" : "noexec"});
  return mount(folder.path, "tmpfs", "tmpfs", options);
}

Json mounts(const SandboxSpec& spec, const local::Instance& instance) {
  const wire::Texts read_only{"nosuid", "noexec", "nodev", "ro"};
  const std::string supervisor_folder = instance.supervisor_layer + std::string(wire::volume_path);
  Json list = Json::array({
      mount("/proc", "proc", "proc", {"nosuid", "noexec", "nodev"}),
      mount("/dev", "tmpfs", "tmpfs", {"nosuid", "mode=755", "size=65536"}),
      mount("/dev/pts", "devpts", "devpts",
            {"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}),
      mount("/sys", "sysfs", "sysfs", read_only),
      // Node and Java size their heaps by the cgroup's memory limit.
      mount("/sys/fs/cgroup", "cgroup", "cgroup", read_only),
      mount(wire::volume_path, "bind", supervisor_folder, {"bind", "ro", "nosuid", "nodev"}),
  });
  for (const ScratchFolder& folder : spec.mounts.in_mount_order()) {
    list.push_back(scratch_mount(folder, spec.user));
  }
  return list;
}

// The cgroup already has these limits, but a runtime that makes a virtual machine sizes it by them.
Json resources(const local::CgroupLimits& limits) {
  const Json deny_all_devices{{"allow", false}, {"access", "rwm"}};
  Json section{{"devices", Json::array({deny_all_devices})}};
  if (limits.memory) {
    section["memory"]["limit"] = *limits.memory;
    if (limits.no_swap) section["memory"]["swap"] = *limits.memory;
  }
  if (limits.cpu_quota) {
    section["cpu"] = {{"quota", *limits.cpu_quota}, {"period", wire::cpu_period}};
  }
  if (limits.tasks) section["pids"]["limit"] = *limits.tasks;
  return section;
}

Json rlimit(const char* type, std::int64_t value) {
  return {{"type", type}, {"soft", value}, {"hard", value}};
}

Json rlimits(const SandboxSpec& spec) {
  Json list =
      Json::array({rlimit("RLIMIT_CORE", 0), rlimit("RLIMIT_NOFILE", wire::max_descriptors)});
  if (spec.runtime.traits.is_gvisor())
    list.push_back(rlimit("RLIMIT_NPROC", spec.limits.processes));
  return list;
}

Json capabilities(const GuestUser& user) {
  Json allowed = Json::array();
  for (const std::string& name : user.capabilities) allowed.push_back("CAP_" + name);
  // As under Docker, only root holds the capabilities that the policy allows.
  const Json held = user.uid == 0 ? allowed : Json::array();
  return {{"bounding", allowed}, {"permitted", held}, {"effective", held}};
}

Json process(const SandboxSpec& spec) {
  return {
      {"args", supervisor_command()},
      // The first frame brings the guest's variables. Without HOME the runtime would look one up.
      {"env", Json::array({fmt::format("HOME={}", home_folder)})},
      {"cwd", workspace_folder},
      {"user", {{"uid", spec.user.uid}, {"gid", spec.user.gid}}},
      {"capabilities", capabilities(spec.user)},
      {"noNewPrivileges", true},
      {"oomScoreAdj", 0},
      {"rlimits", rlimits(spec)}};
}

Json namespaces() {
  Json list = Json::array();
  for (const char* type : {"pid", "network", "ipc", "uts", "mount", "cgroup"}) {
    list.push_back({{"type", type}});
  }
  return list;
}

}  // namespace

Json runtime_spec(const SandboxSpec& spec, const local::Instance& instance,
                  const std::string& root) {
  return {{"ociVersion", "1.0.2"},
          {"hostname", "sandbox"},
          {"root", {{"path", root}, {"readonly", spec.mounts.read_only_root}}},
          {"process", process(spec)},
          {"mounts", mounts(spec, instance)},
          {"linux",
           {{"namespaces", namespaces()},
            {"cgroupsPath", instance.cgroup_path},
            {"resources", resources(local::cgroup_limits_of(spec))},
            {"sysctl", {{"net.ipv4.ip_unprivileged_port_start", "0"}}},
            {"maskedPaths", wire::masked_paths},
            {"readonlyPaths", wire::read_only_paths}}}};
}

}  // namespace mayfly::oci
