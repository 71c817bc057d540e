#include "backend/local/cgroup.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/kernel_files.hpp"
#include "base/text.hpp"
#include "wire/confinement.hpp"

namespace mayfly::local {
namespace {

constexpr std::string_view top = "/sys/fs/cgroup";

// This process's cgroup and those above it, the topmost first. v2's has no controller's name.
std::vector<std::string> ancestry(const std::string& controller) {
  std::vector<std::string> paths{""};
  const std::string table = read_small_file("/proc/self/cgroup");
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() != 3 || (fields[1] != controller && !is_one_of(controller, fields[1], ',')))
      continue;
    for (const std::string_view part : split(fields[2], '/')) {
      if (part == "..") return {""};
      if (!part.empty()) paths.push_back(fmt::format("{}/{}", paths.back(), part));
    }
  }
  return paths;
}

bool can_write(const std::string& path) { return eaccess(path.c_str(), W_OK) == 0; }

// The guest reads its limits there, whatever our umask is.
bool make_cgroup(const std::string& path) {
  return mkdir(path.c_str(), 0755) == 0 && chmod(path.c_str(), 0755) == 0;
}

bool make_parent(const std::string& path) { return make_cgroup(path) || can_write(path); }

bool hands_down(const std::string& cgroup, const std::string& controller) {
  const std::string file = cgroup + "/cgroup.subtree_control";
  return is_one_of(controller, trim(read_small_file(file))) || set_value(file, "+" + controller);
}

}  // namespace

Cgroups::Cgroups() {
  const std::string table = read_file("/proc/self/mounts", {64 * mib}).value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 4 || !fields[2].starts_with("cgroup") || !fields[1].starts_with(top))
      continue;
    const std::string& mount = mounts_.emplace_back(fields[1]);
    unified_ = unified_ || (fields[2] == "cgroup2" && mount == top);
    for (const char* controller : {"memory", "cpu", "cpuacct", "pids"}) {
      if (is_one_of(controller, fields[3], ',')) find_v1(mount, controller);
    }
  }
  if (unified_) find_v2(std::string(top));
}

void Cgroups::find_v1(const std::string& mount, const std::string& controller) {
  for (const std::string& above : ancestry(controller)) {
    std::string parent = mount + above + "/mayfly";
    if (!make_parent(parent)) continue;
    parents_[controller] = std::move(parent);
    return;
  }
}

void Cgroups::find_v2(const std::string& mount) {
  for (const std::string& above : ancestry("")) {
    const std::string folder = mount + above;
    // Moving a process takes the right to write here, at the common ancestor.
    if (!can_write(folder + "/cgroup.procs") || !make_parent(folder + "/mayfly")) continue;
    path_ = above + "/mayfly";
    parents_["cpuacct"] = mount + path_;
    // One that has processes can hand down only cpu and pids, and that would make its children
    // thread groups, which take no process. The true root has no type, and is exempt.
    if (!read_small_file(folder + "/cgroup.type").empty() &&
        !read_small_file(folder + "/cgroup.procs").empty())
      return;
    for (const char* controller : {"memory", "cpu", "pids"}) {
      if (hands_down(folder, controller) && hands_down(mount + path_, controller))
        parents_[controller] = mount + path_;
    }
    return;
  }
}

std::string Cgroups::file(const char* controller, const std::string& name, const char* v1,
                          const char* v2) const {
  const auto parent = parents_.find(controller);
  return parent == parents_.end()
             ? ""
             : fmt::format("{}/{}/{}", parent->second, name, unified_ ? v2 : v1);
}

bool Cgroups::can_limit(const std::string& limit) const {
  return can_write(limit == "memory" ? file("memory", ".", "memory.limit_in_bytes", "memory.max")
                   : limit == "swap"
                       ? file("memory", ".", "memory.memsw.limit_in_bytes", "memory.swap.max")
                   : limit == "cpus" ? file("cpu", ".", "cpu.cfs_quota_us", "cpu.max")
                                     : file("pids", ".", "pids.max", "pids.max"));
}

std::vector<std::string> Cgroups::own_folders(const std::string& name) const {
  std::vector<std::string> paths;
  for (const auto& entry : parents_) {
    if (std::string path = entry.second + "/" + name; std::ranges::count(paths, path) == 0)
      paths.push_back(std::move(path));
  }
  return paths;
}

std::vector<std::string> Cgroups::folders(const std::string& name) const {
  std::vector<std::string> paths = own_folders(name);
  for (const std::string& mount : mounts_) {
    if (std::string other = mount + path(name);
        can_write(mount) && std::ranges::count(paths, other) == 0)
      paths.push_back(std::move(other));
  }
  return paths;
}

std::vector<std::string> Cgroups::joins(const std::string& name) const {
  std::vector<std::string> files = own_folders(name);
  // On v1, a thread that moves itself takes no lock on the whole host's forks.
  for (std::string& folder : files) folder += unified_ ? "/cgroup.procs" : "/tasks";
  return files;
}

Expected<void> Cgroups::create(const std::string& name, const CgroupLimits& limits) const {
  const auto refused = [](const std::string& path) {
    const std::string cause = errno_text(errno);
    return fail("limit_unenforceable",
                fmt::format("the kernel refused to set up {}: {}", path, cause),
                "Check that the cgroups above it allow the policy's limits.");
  };
  for (const std::string& folder : own_folders(name)) {
    if (!make_cgroup(folder)) return refused(folder);
  }
  std::vector<std::pair<std::string, std::int64_t>> values;
  if (limits.memory)
    values.emplace_back(file("memory", name, "memory.limit_in_bytes", "memory.max"),
                        *limits.memory);
  // v1 counts memory and swap together.
  if (limits.memory && limits.no_swap)
    values.emplace_back(file("memory", name, "memory.memsw.limit_in_bytes", "memory.swap.max"),
                        unified_ ? 0 : *limits.memory);
  // A new cgroup's period is the one that the quota is for.
  static_assert(wire::cpu_period == 100'000);
  if (limits.cpu_quota)
    values.emplace_back(file("cpu", name, "cpu.cfs_quota_us", "cpu.max"), *limits.cpu_quota);
  if (limits.tasks) values.emplace_back(file("pids", name, "pids.max", "pids.max"), *limits.tasks);
  for (const auto& [path, value] : values) {
    if (!set_value(path, std::to_string(value))) return refused(path);
  }
  return {};
}

void Cgroups::kill_all(const std::string& name) const {
  for (const std::string& folder : own_folders(name)) kill_listed(folder + "/cgroup.procs");
}

std::optional<bool> Cgroups::saw_memory_kill(const std::string& name) const {
  if (!parents_.contains("memory")) return false;
  const auto kills =
      read_counter(file("memory", name, "memory.oom_control", "memory.events"), "oom_kill");
  return kills < 0 ? std::nullopt : std::optional(kills > 0);
}

std::optional<std::chrono::nanoseconds> Cgroups::cpu_time(const std::string& name) const {
  const std::string path = file("cpuacct", name, "cpuacct.usage", "cpu.stat");
  const std::int64_t nanos = unified_ ? read_counter(path, "usage_usec") * 1000
                                      : parse_whole(trim(read_small_file(path))).value_or(-1);
  return nanos < 0 ? std::nullopt : std::optional(std::chrono::nanoseconds(nanos));
}

}  // namespace mayfly::local
