#include "backend/docker/podman.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "base/text.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/spec.hpp"

namespace mayfly::docker::podman {
namespace {

constexpr rlim_t usual_pid_max = 32768;

std::string program_name(const Json& path) {
  const std::string text = text_of(path);
  return text.substr(text.rfind('/') + 1);
}

// Returns the options that Podman reports as they were given. It turns "U" into the owner's ids,
// drops "notmpcopyup", and adds options that loosen nothing.
std::set<std::string> comparable_tmpfs_options(const Json& options) {
  std::set<std::string> kept;
  const std::string text = text_of(options);
  for (const std::string_view option : split(text, ',')) {
    const bool sets_owner =
        option == "U" || option.starts_with("uid=") || option.starts_with("gid=");
    if (!sets_owner && !is_one_of(option, "notmpcopyup rprivate nosuid nodev"))
      kept.emplace(option);
  }
  return kept;
}

std::string adapt_tmpfs_options(std::string options) {
  // In place of uid and gid, which come last, "U" gives the tmpfs to the container's user.
  const std::size_t owner = options.find(",uid=");
  if (owner != std::string::npos) options = options.substr(0, owner) + ",U";
  return options + ",notmpcopyup";
}

bool is_podmans_annotation(const std::string& name) {
  return name.starts_with("io.podman.") || name.starts_with("io.kubernetes.cri-o.") ||
         name.starts_with("org.opencontainers.") || name == "io.container.manager";
}

}  // namespace

void correct_info(Json& info) {
  // Podman lists every runtime that it has heard of, but starts only its default one. That one must
  // share the host's kernel, because only there can the supervisor see a kill for memory, and
  // Podman reports none.
  const std::string name = program_name(member(info, "DefaultRuntime"));
  info["Runtimes"] = Json::object();
  if (traits_of(name).shares_kernel()) info["Runtimes"][name] = Json::object();

  if (member(info, "CgroupVersion") != "2") return;
  // On cgroup v2 Podman needs a cgroup, and without root only systemd gives it one.
  if (member(info, "Rootless") == true && member(info, "CgroupDriver") != "systemd") {
    info["CgroupDriver"] = "none";
  }
  // Podman looks only for the v1 files of these two limits. runc silently skips a swap limit if the
  // kernel counts no swap, so the supervisor's report of memory.swap.max has the last word.
  info["SwapLimit"] = true;
  info["CpuCfsQuota"] = true;
}

Json adapt_create_body(Json body) {
  Json& host = body["HostConfig"];
  for (Json& options : host["Tmpfs"]) options = adapt_tmpfs_options(text_of(options));
  // Under a read-only root, Podman would make these folders writable, with no limit on their size.
  if (host["ReadonlyRootfs"] == true) {
    host["Tmpfs"].emplace("/var/tmp", "ro,size=4k,notmpcopyup");
    host["Tmpfs"].emplace("/run", "rw,size=4k,mode=0755,notmpcopyup");
  }
  // Without CAP_SYS_RESOURCE, Podman cannot set its own default for RLIMIT_NPROC, and it lowers its
  // own ceiling to pid_max. So the body asks for a value that it can set.
  rlimit processes{};
  getrlimit(RLIMIT_NPROC, &processes);
  const rlim_t settable = std::min(processes.rlim_max, usual_pid_max);
  host["Ulimits"].push_back({{"Name", "nproc"}, {"Soft", settable}, {"Hard", settable}});
  return body;
}

Json normalize_inspect_reply(Json inspected, const Json& libpod_reply, const Json& body) {
  if (!member(inspected, "HostConfig").is_object() || !member(inspected, "Config").is_object()) {
    return inspected;
  }
  Json& host = inspected["HostConfig"];
  host["Runtime"] = program_name(member(libpod_reply, "OCIRuntime"));
  // "shareable" is a namespace of the container's own, which another container could ask to join.
  if (host["IpcMode"] == "shareable") host["IpcMode"] = "private";

  constexpr std::string_view ulimit_prefix = "rlimit_";
  for (Json& limit : host["Ulimits"]) {
    const std::string name = to_lower(text_of(member(limit, "Name")));
    if (name.starts_with(ulimit_prefix)) limit["Name"] = name.substr(ulimit_prefix.size());
  }
  for (const auto& asked : body["HostConfig"]["Tmpfs"].items()) {
    const Json& reported = member(host["Tmpfs"], asked.key());
    if (comparable_tmpfs_options(reported) == comparable_tmpfs_options(asked.value())) {
      host["Tmpfs"][asked.key()] = asked.value();
    }
  }
  Json& annotations = host["Annotations"];
  if (annotations.is_object()) {
    std::erase_if(annotations.get_ref<Json::object_t&>(),
                  [](const auto& annotation) { return is_podmans_annotation(annotation.first); });
  }
  return inspected;
}

const std::set<std::string>& unreported_fields() {
  static const std::set<std::string> fields{"MaskedPaths", "ReadonlyPaths", "CgroupnsMode",
                                            "StdinOnce"};
  return fields;
}

}  // namespace mayfly::docker::podman
