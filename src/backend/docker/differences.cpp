#include "backend/docker/differences.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "wire/confinement.hpp"
#include "wire/frames.hpp"

namespace mayfly::docker {
namespace {

// Capabilities are left to the supervisor's report, since engines spell them differently.
constexpr std::array exact_in_host_config{"Runtime",    "NetworkMode", "ReadonlyRootfs", "Tmpfs",
                                          "ShmSize",    "IpcMode",     "Privileged",     "Init",
                                          "AutoRemove", "SecurityOpt", "MemorySwap",     "Memory",
                                          "NanoCpus",   "PidsLimit",   "CgroupnsMode"};
constexpr std::array exact_in_config{"User", "Entrypoint", "StdinOnce", "Tty", "WorkingDir"};

// mayfly never asks for these. An annotation can set gVisor's flags.
constexpr std::array absent_in_host_config{
    "Devices", "DeviceCgroupRules", "DeviceRequests",  "Sysctls",     "VolumesFrom",    "GroupAdd",
    "Links",   "PortBindings",      "PublishAllPorts", "Annotations", "OomKillDisable", "Cgroup"};

// The container has a namespace of its own if the mode is empty or, on Podman, "private".
constexpr std::array namespace_modes{"PidMode", "UTSMode", "UsernsMode"};

// Docker 20.10 does not mask these yet.
constexpr std::string_view masked_by_later_engines =
    "/proc/interrupts /sys/devices/virtual/powercap";

// Engines spell "nothing" as null, false, "" or an empty list or map.
bool is_empty(const Json& value) {
  if (value.is_string()) return text_of(value).empty();
  return value.empty() || value == false;
}

bool has_item(const Json& list, const Json& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

class Comparison {
 public:
  Comparison(const Json& body, const Json& inspected, const std::set<std::string>& unreported)
      : body_(body), inspected_(inspected), unreported_(unreported) {}

  std::vector<std::string> run() {
    for (const char* key : exact_in_host_config) require_as_asked(asked_host_, host_, key);
    for (const char* key : exact_in_config) require_as_asked(body_, config_, key);
    for (const char* key : absent_in_host_config) require(key, member(host_, key), nullptr);
    for (const char* key : namespace_modes) {
      if (member(host_, key) != "private") require(key, member(host_, key), "");
    }
    require("LogConfig", member(member(host_, "LogConfig"), "Type"), "none");
    require("Healthcheck", member(member(config_, "Healthcheck"), "Test"),
            body_["Healthcheck"]["Test"]);
    const Json& restart = member(member(host_, "RestartPolicy"), "Name");
    if (restart != "no") require("RestartPolicy", restart, "");
    check_ulimits();
    check_hidden_paths();
    check_mounts();
    return std::move(found_);
  }

 private:
  void require(const std::string& key, const Json& got, const Json& wanted) {
    if (got == wanted || (is_empty(got) && is_empty(wanted)) || unreported_.contains(key)) return;
    found_.push_back(
        fmt::format("{} is {} instead of {}", key, printable(dump(got), 400), dump(wanted)));
  }

  void require_as_asked(const Json& asked, const Json& got, const char* key) {
    if (asked.contains(key)) require(key, member(got, key), asked[key]);
  }

  void require_listed(const std::string& key, const Json& item) {
    if (has_item(member(host_, key), item) || unreported_.contains(key)) return;
    found_.push_back(fmt::format("{} lacks {}", key, dump(item)));
  }

  // The engine may add limits of its own, but no second one with a name that the body sets.
  void check_ulimits() {
    for (const Json& wanted : asked_host_["Ulimits"]) {
      require_listed("Ulimits", wanted);
      for (const Json& limit : member(host_, "Ulimits")) {
        if (member(limit, "Name") == wanted["Name"]) require("Ulimits", limit, wanted);
      }
    }
  }

  void check_hidden_paths() {
    for (const char* path : wire::masked_paths) {
      if (!is_one_of(path, masked_by_later_engines)) require_listed("MaskedPaths", path);
    }
    for (const char* path : wire::read_only_paths) require_listed("ReadonlyPaths", path);
  }

  void check_mounts() {
    const Json& volume = asked_host_["Mounts"][0]["Source"];
    for (const Json& mount : member(inspected_, "Mounts")) {
      const std::string target = text_of(member(mount, "Destination"));
      const bool is_supervisors = target == wire::volume_path &&
                                  member(mount, "Type") == "volume" &&
                                  member(mount, "Name") == volume && member(mount, "RW") == false;
      const bool is_scratch =
          member(mount, "Type") == "tmpfs" && asked_host_["Tmpfs"].contains(target);
      if (!is_supervisors && !is_scratch) found_.push_back("it has a mount at " + quote(target));
    }
    // A mount in this list would take the place of the sized tmpfs at the same path.
    for (const Json& mount : member(host_, "Mounts")) {
      const std::string target = text_of(member(mount, "Target"));
      if (target != wire::volume_path) found_.push_back("it asks for a mount at " + quote(target));
    }
  }

  const Json& body_;
  const Json& inspected_;
  const std::set<std::string>& unreported_;
  const Json& asked_host_ = member(body_, "HostConfig");
  const Json& host_ = member(inspected_, "HostConfig");
  const Json& config_ = member(inspected_, "Config");
  std::vector<std::string> found_;
};

}  // namespace

std::vector<std::string> differences(const Json& body, const Json& inspected,
                                     const std::set<std::string>& unreported) {
  return Comparison(body, inspected, unreported).run();
}

}  // namespace mayfly::docker
