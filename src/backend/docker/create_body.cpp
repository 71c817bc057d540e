#include "backend/docker/create_body.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "backend/docker/host.hpp"
#include "policy/runtime_traits.hpp"
#include "wire/confinement.hpp"
#include "wire/frames.hpp"

namespace mayfly::docker {
namespace {

Json tmpfs_mounts(const PolicySpec& policy, const Placement& placement) {
  const Filesystem& sizes = policy.filesystem;
  // runc closes a tmpfs at the working directory to all but its owner, whatever the mode.
  const auto own = fmt::format("rw,exec,nosuid,nodev,size={},mode=0755,uid={},gid={}",
                               sizes.workspace.count, policy.user.uid, policy.user.gid);
  Json mounts{{"/workspace", own},
              {"/home/user", own},
              {"/tmp", fmt::format("rw,exec,nosuid,nodev,size={},mode=1777", sizes.tmp.count)}};
  // An image's VOLUME would be unbounded disk, even under a read-only root.
  for (const std::string& volume : placement.image_volumes) {
    std::string path = (std::filesystem::path("/") / volume).lexically_normal();
    if (path.size() > 1 && path.ends_with('/')) path.pop_back();
    if (path == wire::volume_path || mounts.contains(path)) continue;
    mounts[path] = path == "/dev/shm"
                       ? fmt::format("rw,nosuid,nodev,size={},mode=1777", sizes.shm.count)
                       : "ro,size=4k";
  }
  return mounts;
}

Json ulimit(const char* name, std::int64_t value) {
  return {{"Name", name}, {"Soft", value}, {"Hard", value}};
}

void add_limits(Json& host, const Limits& limits, const Fit& fit) {
  const auto enforced = [&](const char* limit) { return !fit.unenforced.contains(limit); };
  host["Ulimits"] = Json::array({ulimit("core", 0), ulimit("nofile", wire::max_descriptors)});
  if (enforced("memory")) host["Memory"] = limits.memory.count;
  // Docker counts memory plus swap here; unset, it grants as much again in swap.
  if (enforced("memory") && enforced("swap")) host["MemorySwap"] = limits.memory.count;
  if (enforced("cpus")) host["NanoCpus"] = fit.nano_cpus;
  if (traits_of(fit.runtime).is_gvisor())
    host["Ulimits"].push_back(ulimit("nproc", limits.processes));
  if (enforced("processes")) host["PidsLimit"] = host_tasks(limits, fit.runtime);
}

Json security_options(const Fit& fit) {
  Json options = Json::array();
  if (!fit.omit_no_new_privileges) options.push_back("no-new-privileges");
  if (fit.disable_selinux_label) options.push_back("label=disable");
  return options;
}

}  // namespace

Json create_body(const PolicySpec& policy, const Placement& placement) {
  const Fit& fit = placement.fit;
  Json host{
      {"Runtime", runtime_entry_of(fit)},
      {"NetworkMode", "none"},
      {"ReadonlyRootfs", policy.filesystem.read_only},
      {"Tmpfs", tmpfs_mounts(policy, placement)},
      {"ShmSize", policy.filesystem.shm.count},
      {"IpcMode", "private"},
      // So that the supervisor finds its own cgroup at the top of /sys/fs/cgroup.
      {"CgroupnsMode", "private"},
      {"Privileged", false},
      {"CapDrop", Json::array({"ALL"})},
      {"CapAdd", policy.capabilities},
      {"SecurityOpt", security_options(fit)},
      // The supervisor must be PID 1, whatever the engine's default is.
      {"Init", false},
      // With StdinOnce, the dead-man switch: the stream closes, PID 1 exits, the engine removes.
      {"AutoRemove", true},
      {"LogConfig", {{"Type", "none"}}},
      {"Mounts", Json::array({{{"Type", "volume"},
                               {"Source", placement.supervisor_volume},
                               {"Target", wire::volume_path},
                               {"ReadOnly", true},
                               {"VolumeOptions",
                                {{"NoCopy", true}, {"Labels", {{volume_label, "supervisor"}}}}}}})},
  };
  add_limits(host, policy.limits, fit);
  if (fit.engine_loopback) host["ExtraHosts"] = Json::array({"sandbox:127.0.0.1"});
  return {
      {"Image", placement.image},
      // An entry point of our own drops the image's CMD too.
      {"Entrypoint", Json::array({fmt::format("{}/supervisor", wire::volume_path), "confine"})},
      {"Healthcheck", {{"Test", Json::array({"NONE"})}}},
      {"StopSignal", "SIGKILL"},
      {"User", fmt::format("{}:{}", policy.user.uid, policy.user.gid)},
      {"Hostname", "sandbox"},
      {"WorkingDir", "/workspace"},
      {"Env", entries_of(guest_environment(policy))},
      // Skips the engine's network set-up, which is half of a start.
      {"NetworkDisabled", !fit.engine_loopback},
      {"OpenStdin", true},
      {"StdinOnce", true},
      {"AttachStdin", true},
      {"AttachStdout", true},
      {"AttachStderr", true},
      {"Tty", false},
      {"HostConfig", std::move(host)},
  };
}

}  // namespace mayfly::docker
