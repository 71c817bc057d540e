#include "backend/docker/podman.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "backend/filter.hpp"
#include "base/text.hpp"
#include "policy/spec.hpp"

namespace mayfly::docker::podman {

namespace {

constexpr const char* lifetime_label = "mayfly.lifetime";

bool is_podmans_own(const std::string& entry) {
  const std::string name = to_lower(entry.substr(0, entry.find('=')));
  return name == "container" || name == "term" || name.ends_with("_proxy");
}

}  // namespace

void correct_info(Json& info) {
  // It lists every runtime that it has heard of. Only the supervisor can tell of a kill for memory,
  // which it sees on a shared kernel alone.
  const std::string path = text_of(member(info, "DefaultRuntime"));
  const std::string name = path.substr(path.rfind('/') + 1);
  info["Runtimes"] = shares_kernel(name) ? Json{{name, Json::object()}} : Json::object();
  // It looks only for the files of cgroup v1. On v2 the runtime refuses a limit that it cannot set,
  // provided that it has a cgroup at all, which without root only systemd gives it.
  if (member(info, "CgroupVersion") != "2") return;
  if (member(info, "Rootless") == true && member(info, "CgroupDriver") != "systemd")
    info["CgroupDriver"] = "none";
  info["SwapLimit"] = info["CpuCfsQuota"] = true;
}

Json translate(Json body) {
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
  body["Labels"][lifetime_label] = std::exchange(body["Entrypoint"][1], "confine");
  return body;
}

Json respell(Json inspected, const Json& body) {
  if (!member(inspected, "HostConfig").is_object() || !member(inspected, "Config").is_object())
    return inspected;
  Json& host = inspected["HostConfig"];
  host["Runtime"] = body["HostConfig"]["Runtime"];
  inspected["Config"]["StdinOnce"] = true;
  // A namespace of its own, which another container could ask to join.
  if (host["IpcMode"] == "shareable") host["IpcMode"] = "private";
  for (Json& limit : host["Ulimits"]) {
    const std::string name = to_lower(text_of(member(limit, "Name")));
    if (name.starts_with("rlimit_")) limit["Name"] = name.substr(7);
  }
  for (const auto& mount : body["HostConfig"]["Tmpfs"].items()) {
    const std::string asked = text_of(mount.value());
    if (text_of(member(host["Tmpfs"], mount.key()))
            .starts_with(asked.substr(0, asked.find(",notmpcopyup"))))
      host["Tmpfs"][mount.key()] = asked;
  }
  return inspected;
}

Expected<wire::Confinement> confinement(const Json& body, const Json& inspected) {
  wire::Confinement wanted;
  wanted.lifetime_seconds = parse_whole(text_of(body["Labels"][lifetime_label])).value_or(0);
  wanted.env = {"HOSTNAME=sandbox"};
  for (const Json& entry : member(member(inspected, "Config"), "Env")) {
    if (!is_podmans_own(text_of(entry))) wanted.env.push_back(text_of(entry));
  }
  for (const Json& entry : body["Env"]) wanted.env.push_back(text_of(entry));
  return compile_filter(body["HostConfig"]["CapAdd"]).map([&](std::string filter) {
    wanted.filter = std::move(filter);
    return wanted;
  });
}

}  // namespace mayfly::docker::podman
