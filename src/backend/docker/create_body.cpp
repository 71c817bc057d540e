#include "backend/docker/create_body.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "backend/common/confinement.hpp"
#include "wire/confinement.hpp"
#include "wire/frames.hpp"

namespace mayfly::docker {
namespace {

// A gVisor sandbox can hang so that its runtime cannot kill it. Docker kills the process itself
// ten seconds after this timeout, and a daemon that is shutting down gives up after fifteen.
//
// The timeout must not be zero. When Docker kills a container that has just ended, it waits this
// long for the news of that end. Without the wait it handles the end twice, and may then go on
// listing a container that it has removed.
constexpr int stop_timeout_seconds = 2;

std::string tmpfs_options(const ScratchFolder& folder, const GuestUser& user) {
  // Docker mounts a tmpfs noexec unless it is told otherwise.
  const std::string options =
      fmt::format("rw,{}nosuid,nodev,size={}", folder.executable ? "exec," : "", folder.size.count);
  if (!folder.owned_by_guest) return options + ",mode=1777";
  // runc closes a tmpfs at the working directory to all but its owner, whatever the mode.
  return fmt::format("{},mode=0755,uid={},gid={}", options, user.uid, user.gid);
}

std::set<std::string> volume_paths(const Image& image) {
  std::set<std::string> paths;
  for (const std::string& volume : image.volumes) {
    std::string path = (std::filesystem::path("/") / volume).lexically_normal();
    if (path.size() > 1 && path.ends_with('/')) path.pop_back();
    paths.insert(path);
  }
  return paths;
}

Json tmpfs_mounts(const SandboxSpec& spec) {
  const std::set<std::string> volumes = volume_paths(spec.image);
  Json mounts = Json::object();
  // An image's VOLUME would be unbounded disk, even under a read-only root, so a tmpfs covers it.
  for (const std::string& path : volumes) {
    if (path != wire::volume_path) mounts[path] = "ro,size=4k";
  }
  for (const ScratchFolder& folder : spec.mounts.scratch) {
    // Docker mounts /dev/shm itself, with ShmSize, unless the image has a VOLUME there.
    if (folder.path == shm_folder && !volumes.contains(shm_folder)) continue;
    mounts[folder.path] = tmpfs_options(folder, spec.user);
  }
  return mounts;
}

Json supervisor_mount(const std::string& volume) {
  return {{"Type", "volume"},
          {"Source", volume},
          {"Target", wire::volume_path},
          {"ReadOnly", true},
          {"VolumeOptions", {{"NoCopy", true}, {"Labels", {{volume_label, "supervisor"}}}}}};
}

Json ulimit(const char* name, std::int64_t value) {
  return {{"Name", name}, {"Soft", value}, {"Hard", value}};
}

void add_limits(Json& host, const SandboxSpec& spec) {
  const EnforcedLimits& limits = spec.limits;
  if (limits.enforces(Limit::memory)) {
    host["Memory"] = limits.memory.count;
    // Docker counts memory plus swap here. Without the field, it grants as much again in swap.
    if (limits.enforces(Limit::swap)) host["MemorySwap"] = limits.memory.count;
  }
  if (limits.enforces(Limit::cpus)) host["NanoCpus"] = limits.nano_cpus;
  if (limits.enforces(Limit::processes)) host["PidsLimit"] = host_task_limit(spec);
  host["Ulimits"] = Json::array({ulimit("core", 0), ulimit("nofile", wire::max_descriptors)});
  if (spec.runtime.traits.is_gvisor()) host["Ulimits"].push_back(ulimit("nproc", limits.processes));
}

Json security_options(const Runtime& runtime) {
  Json options = Json::array();
  if (!runtime.omit_no_new_privileges) options.push_back("no-new-privileges");
  if (runtime.disable_selinux_label) options.push_back("label=disable");
  return options;
}

Json host_config(const SandboxSpec& spec, const std::string& supervisor_volume) {
  Json host{
      {"Runtime", spec.runtime.engine_entry},
      {"NetworkMode", "none"},
      {"ReadonlyRootfs", spec.mounts.read_only_root},
      {"Tmpfs", tmpfs_mounts(spec)},
      {"ShmSize", spec.mounts.size_of(shm_folder).count},
      {"IpcMode", "private"},
      // In a namespace of its own, the supervisor finds its cgroup at the top of /sys/fs/cgroup.
      {"CgroupnsMode", "private"},
      {"Privileged", false},
      {"CapDrop", Json::array({"ALL"})},
      {"CapAdd", spec.user.capabilities},
      {"SecurityOpt", security_options(spec.runtime)},
      // The supervisor must be PID 1, whatever the engine's default is.
      {"Init", false},
      // Together with StdinOnce this is a dead man's switch: when mayfly's stream closes, PID 1
      // exits and the engine removes the container.
      {"AutoRemove", true},
      {"LogConfig", {{"Type", "none"}}},
      {"Mounts", Json::array({supervisor_mount(supervisor_volume)})},
  };
  add_limits(host, spec);
  if (spec.runtime.engine_loopback) host["ExtraHosts"] = Json::array({"sandbox:127.0.0.1"});
  return host;
}

}  // namespace

Json create_body(const SandboxSpec& spec, const std::string& supervisor_volume) {
  return {
      {"Image", spec.image.id.empty() ? spec.image.name : spec.image.id},
      // Setting the entry point also drops the image's CMD.
      {"Entrypoint", supervisor_command()},
      {"Healthcheck", {{"Test", Json::array({"NONE"})}}},
      {"StopSignal", "SIGKILL"},
      {"StopTimeout", stop_timeout_seconds},
      {"User", fmt::format("{}:{}", spec.user.uid, spec.user.gid)},
      {"Hostname", "sandbox"},
      {"WorkingDir", workspace_folder},
      {"Env", entries_of(spec.env)},
      // This skips the engine's network set-up, which takes half of the time of a start.
      {"NetworkDisabled", !spec.runtime.engine_loopback},
      {"OpenStdin", true},
      {"StdinOnce", true},
      {"AttachStdin", true},
      {"AttachStdout", true},
      {"AttachStderr", true},
      {"Tty", false},
      {"HostConfig", host_config(spec, supervisor_volume)},
  };
}

}  // namespace mayfly::docker
