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

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string folder_above(const std::string& path) { return path.substr(0, path.rfind('/')); }

bool can_make_parent(const std::string& path) {
  return can_write(exists(path) ? path : folder_above(path));
}

bool lists(const std::string& file, const std::string& controller) {
  return is_one_of(controller, trim(read_small_file(file)));
}

bool can_hand_down(const std::string& cgroup, const std::string& controller) {
  const std::string file = cgroup + "/cgroup.subtree_control";
  return lists(file, controller) ||
         (lists(cgroup + "/cgroup.controllers", controller) && can_write(file));
}

bool hand_down(const std::string& cgroup, const std::string& controller) {
  const std::string file = cgroup + "/cgroup.subtree_control";
  return lists(file, controller) || set_value(file, "+" + controller);
}

// The true root has no file of the memory controller, so this asks the cgroups down to our own. If
// none has that controller, only making a cgroup can tell.
bool v2_counts_swap() {
  for (const std::string& path : ancestry("")) {
    const std::string folder = std::string(top) + path;
    if (exists(folder + "/memory.max")) return exists(folder + "/memory.swap.max");
  }
  return true;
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
    if (!can_make_parent(parent)) continue;
    parents_[controller] = std::move(parent);
    return;
  }
}

void Cgroups::find_v2(const std::string& mount) {
  for (const std::string& above : ancestry("")) {
    const std::string folder = mount + above;
    // Moving a process takes the right to write here, at the common ancestor.
    if (!can_write(folder + "/cgroup.procs") || !can_make_parent(folder + "/mayfly")) continue;
    path_ = above + "/mayfly";
    parents_["cpuacct"] = mount + path_;
    // One that has processes can hand down only cpu and pids, and that would make its children
    // thread groups, which take no process. The true root has no type, and is exempt.
    if (!read_small_file(folder + "/cgroup.type").empty() &&
        !read_small_file(folder + "/cgroup.procs").empty())
      return;
    for (const char* controller : {"memory", "cpu", "pids"}) {
      if (can_hand_down(folder, controller)) parents_[controller] = mount + path_;
    }
    return;
  }
}

void Cgroups::make_parents() {
  std::erase_if(parents_, [&](const auto& entry) {
    const auto& [controller, parent] = entry;
    if (!make_cgroup(parent) && !can_write(parent)) return true;
    // On v2 every cgroup counts CPU time.
    if (!unified_ || controller == "cpuacct") return false;
    return !hand_down(folder_above(parent), controller) || !hand_down(parent, controller);
  });
  made_ = true;
}

std::string Cgroups::file(const char* controller, const std::string& name, const char* v1,
                          const char* v2) const {
  const auto parent = parents_.find(controller);
  return parent == parents_.end()
             ? ""
             : fmt::format("{}/{}/{}", parent->second, name, unified_ ? v2 : v1);
}

bool Cgroups::can_limit(const std::string& limit) const {
  const char* controller = limit == "cpus" ? "cpu" : limit == "processes" ? "pids" : "memory";
  if (!parents_.contains(controller)) return false;
  // A kernel can be built or booted without these two, and still have their controllers.
  const char* v1_file = limit == "swap" ? "memory.memsw.limit_in_bytes" : "cpu.cfs_quota_us";
  const char* v2_file = limit == "swap" ? "memory.swap.max" : "cpu.max";
  if (limit != "swap" && limit != "cpus") return true;
  if (made_) return can_write(file(controller, ".", v1_file, v2_file));
  if (!unified_) return exists(folder_above(parents_.at(controller)) + "/" + v1_file);
  return limit == "cpus" || v2_counts_swap();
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
