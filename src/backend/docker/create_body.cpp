#include "backend/docker/create_body.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "backend/fit.hpp"
#include "base/text.hpp"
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

void add_limits(Json& host, const Limits& limits, const Placement& placement) {
  const auto enforced = [&](const char* limit) { return !placement.unenforced.contains(limit); };
  host["Ulimits"] = Json::array({ulimit("core", 0), ulimit("nofile", wire::max_descriptors)});
  if (enforced("memory")) host["Memory"] = limits.memory.count;
  // Docker counts memory plus swap here; unset, it grants as much again in swap.
  if (enforced("memory") && enforced("swap")) host["MemorySwap"] = limits.memory.count;
  if (enforced("cpus")) host["NanoCpus"] = limits.nano_cpus;
  if (is_gvisor(placement.runtime)) host["Ulimits"].push_back(ulimit("nproc", limits.processes));
  if (enforced("processes")) host["PidsLimit"] = host_tasks(limits, placement.runtime);
}

bool is_empty(const Json& value) { return value.empty() || value == false; }

// Engines add defaults to maps and lists, and spell an empty one as null.
bool covers(const Json& got, const Json& asked) {
  if (is_empty(asked)) return is_empty(got);
  if (asked.is_object()) {
    const auto items = asked.items();
    return std::all_of(items.begin(), items.end(), [&](const auto& item) {
      return covers(member(got, item.key()), item.value());
    });
  }
  if (!asked.is_array()) return got == asked;
  return std::all_of(asked.begin(), asked.end(), [&](const Json& wanted) {
    return std::any_of(got.begin(), got.end(),
                       [&](const Json& item) { return covers(item, wanted); });
  });
}

}  // namespace

Json create_body(const PolicySpec& policy, const Placement& placement) {
  Json host{
      {"Runtime", placement.runtime},
      {"NetworkMode", "none"},
      {"ReadonlyRootfs", policy.filesystem.read_only},
      {"Tmpfs", tmpfs_mounts(policy, placement)},
      {"ShmSize", policy.filesystem.shm.count},
      {"IpcMode", "private"},
      {"Privileged", false},
      {"CapDrop", Json::array({"ALL"})},
      {"CapAdd", policy.capabilities},
      {"SecurityOpt", Json::array({"no-new-privileges"})},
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
  add_limits(host, policy.limits, placement);
  if (placement.engine_loopback) host["ExtraHosts"] = Json::array({"sandbox:127.0.0.1"});
  return {
      {"Image", placement.image},
      // An entry point of our own drops the image's CMD too.
      {"Entrypoint", Json::array({fmt::format("{}/supervisor", wire::volume_path),
                                  std::to_string(placement.lifetime.count())})},
      {"Healthcheck", {{"Test", Json::array({"NONE"})}}},
      {"StopSignal", "SIGKILL"},
      {"User", fmt::format("{}:{}", policy.user.uid, policy.user.gid)},
      {"Hostname", "sandbox"},
      {"WorkingDir", "/workspace"},
      {"Env", entries_of(guest_environment(policy))},
      // Skips the engine's network set-up, which is half of a start.
      {"NetworkDisabled", !placement.engine_loopback},
      {"OpenStdin", true},
      {"StdinOnce", true},
      {"AttachStdin", true},
      {"AttachStdout", true},
      {"AttachStderr", true},
      {"Tty", false},
      {"HostConfig", std::move(host)},
  };
}

std::vector<std::string> differences(const Json& body, const Json& inspected) {
  std::vector<std::string> found;
  const auto compare = [&](const Json& asked, const Json& got, const std::string& key) {
    if (!asked.contains(key) || covers(member(got, key), asked[key])) return;
    found.push_back(fmt::format("{} is {} instead of {}", key,
                                printable(dump(member(got, key)), 200), dump(asked[key])));
  };
  const Json& host = member(inspected, "HostConfig");
  // Capabilities are left to the supervisor's report: engines respell them.
  for (const char* key : {"Runtime", "NetworkMode", "ReadonlyRootfs", "Tmpfs", "ShmSize", "IpcMode",
                          "Privileged", "SecurityOpt", "AutoRemove", "LogConfig", "Memory",
                          "MemorySwap", "NanoCpus", "PidsLimit", "Ulimits"}) {
    compare(body["HostConfig"], host, key);
  }
  for (const char* key : {"User", "Entrypoint", "StdinOnce"})
    compare(body, member(inspected, "Config"), key);
  for (const Json& mount : member(inspected, "Mounts")) {
    const std::string target = text_of(member(mount, "Destination"));
    if (member(mount, "Type") != "tmpfs" &&
        (target != wire::volume_path || member(mount, "RW") != false)) {
      found.push_back("it has a mount at " + quote(target));
    }
  }
  return found;
}

}  // namespace mayfly::docker
