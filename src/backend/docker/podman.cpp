#include "backend/docker/podman.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "base/text.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/spec.hpp"

namespace mayfly::docker::podman {

namespace {

std::string program_name(const Json& path) {
  const std::string text = text_of(path);
  return text.substr(text.rfind('/') + 1);
}

// Podman turns "U" into the owner's ids, drops "notmpcopyup", and adds options that loosen nothing.
std::set<std::string> tmpfs_options(const Json& options) {
  std::set<std::string> kept;
  const std::string text = text_of(options);
  for (const std::string_view option : split(text, ',')) {
    const bool owner = option == "U" || option.starts_with("uid=") || option.starts_with("gid=");
    if (!owner && !is_one_of(option, "notmpcopyup rprivate nosuid nodev")) kept.emplace(option);
  }
  return kept;
}

}  // namespace

void correct_info(Json& info) {
  // It lists every runtime that it has heard of. Only the supervisor can tell of a kill for memory,
  // which it sees on a shared kernel alone.
  const std::string name = program_name(member(info, "DefaultRuntime"));
  info["Runtimes"] =
      traits_of(name).shares_kernel() ? Json{{name, Json::object()}} : Json::object();
  // It looks only for the files of cgroup v1. On v2 it needs a cgroup, which without root only
  // systemd gives it. runc there skips a swap limit in silence if the kernel counts no swap, so the
  // supervisor's report of memory.swap.max has the last word.
  if (member(info, "CgroupVersion") != "2") return;
  if (member(info, "Rootless") == true && member(info, "CgroupDriver") != "systemd")
    info["CgroupDriver"] = "none";
  info["SwapLimit"] = info["CpuCfsQuota"] = true;
}

Json adapt_create_body(Json body) {
  Json& host = body["HostConfig"];
  for (Json& options : host["Tmpfs"]) {
    const std::string given = text_of(options);
    // "U" gives it to the container's user.
    const std::size_t owner = given.find(",uid=");
    options = given.substr(0, owner) + (owner == std::string::npos ? "" : ",U") + ",notmpcopyup";
  }
  // Under a read-only root it would make these writable, with no size.
  if (host["ReadonlyRootfs"] == true) {
    host["Tmpfs"].emplace("/var/tmp", "ro,size=4k,notmpcopyup");
    host["Tmpfs"].emplace("/run", "rw,size=4k,mode=0755,notmpcopyup");
  }
  // Without CAP_SYS_RESOURCE it cannot set its own choice, and lowers its ceiling to pid_max.
  rlimit processes{};
  getrlimit(RLIMIT_NPROC, &processes);
  const auto most = std::min<rlim_t>(processes.rlim_max, 32768);
  host["Ulimits"].push_back({{"Name", "nproc"}, {"Soft", most}, {"Hard", most}});
  return body;
}

Json normalize_inspect_reply(Json inspected, const Json& libpod_reply, const Json& body) {
  if (!member(inspected, "HostConfig").is_object() || !member(inspected, "Config").is_object())
    return inspected;
  Json& host = inspected["HostConfig"];
  host["Runtime"] = program_name(member(libpod_reply, "OCIRuntime"));
  // A namespace of its own, which another container could ask to join.
  if (host["IpcMode"] == "shareable") host["IpcMode"] = "private";
  for (Json& limit : host["Ulimits"]) {
    const std::string name = to_lower(text_of(member(limit, "Name")));
    if (name.starts_with("rlimit_")) limit["Name"] = name.substr(7);
  }
  for (const auto& mount : body["HostConfig"]["Tmpfs"].items()) {
    if (tmpfs_options(member(host["Tmpfs"], mount.key())) == tmpfs_options(mount.value()))
      host["Tmpfs"][mount.key()] = mount.value();
  }
  // It marks containers with annotations of its own.
  if (Json& annotations = host["Annotations"]; annotations.is_object()) {
    std::erase_if(annotations.get_ref<Json::object_t&>(), [](const auto& annotation) {
      const std::string& name = annotation.first;
      return name.starts_with("io.podman.") || name.starts_with("io.kubernetes.cri-o.") ||
             name.starts_with("org.opencontainers.") || name == "io.container.manager";
    });
  }
  return inspected;
}

const std::set<std::string>& unreported_fields() {
  static const std::set<std::string> fields{"MaskedPaths", "ReadonlyPaths", "CgroupnsMode",
                                            "StdinOnce"};
  return fields;
}

}  // namespace mayfly::docker::podman
