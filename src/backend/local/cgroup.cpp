#include "backend/local/cgroup.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/kernel_files.hpp"
#include "base/text.hpp"
#include "wire/confinement.hpp"

namespace mayfly::local {
namespace {

using ControlFile = Cgroups::ControlFile;

constexpr const char* cgroup_root = "/sys/fs/cgroup";
// In /proc/self/cgroup, the line for v2 names no controller.
constexpr const char* v2_hierarchy = "";

constexpr ControlFile memory_limit_file{"memory", "memory.limit_in_bytes", "memory.max"};
constexpr ControlFile swap_limit_file{"memory", "memory.memsw.limit_in_bytes", "memory.swap.max"};
constexpr ControlFile memory_events_file{"memory", "memory.oom_control", "memory.events"};
constexpr ControlFile memory_usage_file{"memory", "memory.usage_in_bytes", "memory.current"};
constexpr ControlFile memory_details_file{"memory", "memory.stat", "memory.stat"};
constexpr ControlFile cpu_quota_file{"cpu", "cpu.cfs_quota_us", "cpu.max"};
constexpr ControlFile cpu_usage_file{"cpuacct", "cpuacct.usage", "cpu.stat"};
constexpr ControlFile task_limit_file{"pids", "pids.max", "pids.max"};

// Returns the paths of this process's cgroup and of those above it, the topmost first.
std::vector<std::string> own_ancestry(const std::string& controller) {
  std::vector<std::string> paths{""};
  const std::string table = read_small_file("/proc/self/cgroup");
  for (const std::string_view line : split(table, '\n')) {
    // A line is "id:controllers:path".
    const auto fields = split(line, ':');
    if (fields.size() != 3) continue;
    const std::string_view controllers = fields[1];
    if (controllers != controller && !is_one_of(controller, controllers, ',')) continue;
    for (const std::string_view part : split(fields[2], '/')) {
      // The process is outside its cgroup namespace, so only the top is visible.
      if (part == "..") return {""};
      if (!part.empty()) paths.push_back(fmt::format("{}/{}", paths.back(), part));
    }
  }
  return paths;
}

bool can_write(const std::string& path) { return eaccess(path.c_str(), W_OK) == 0; }

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string folder_above(const std::string& path) { return path.substr(0, path.rfind('/')); }

// The guest reads its limits in its cgroup, so the mode must not depend on mayfly's umask.
bool make_cgroup(const std::string& path) {
  if (mkdir(path.c_str(), 0755) != 0) return false;
  return chmod(path.c_str(), 0755) == 0;
}

bool can_make_parent(const std::string& path) {
  return can_write(exists(path) ? path : folder_above(path));
}

bool lists_controller(const std::string& file, const std::string& controller) {
  return is_one_of(controller, trim(read_small_file(file)));
}

bool can_enable_for_children(const std::string& cgroup, const std::string& controller) {
  const std::string enabled = cgroup + "/cgroup.subtree_control";
  if (lists_controller(enabled, controller)) return true;
  return lists_controller(cgroup + "/cgroup.controllers", controller) && can_write(enabled);
}

bool enable_for_children(const std::string& cgroup, const std::string& controller) {
  const std::string enabled = cgroup + "/cgroup.subtree_control";
  if (lists_controller(enabled, controller)) return true;
  return write_small_file(enabled, "+" + controller);
}

// A v2 cgroup that has processes can enable only cpu and pids for its children, and that would make
// them thread groups, which take no process. The true root has no type, and is exempt.
bool is_barred_by_own_processes(const std::string& cgroup) {
  const bool is_true_root = read_small_file(cgroup + "/cgroup.type").empty();
  return !is_true_root && !read_small_file(cgroup + "/cgroup.procs").empty();
}

// The true root has no file of the memory controller, so this looks at the cgroups down to our own.
// If none has that controller, only making a cgroup can tell, and the answer is a hopeful yes.
bool v2_counts_swap() {
  for (const std::string& path : own_ancestry(v2_hierarchy)) {
    const std::string folder = cgroup_root + path;
    if (exists(folder + "/memory.max")) return exists(folder + "/memory.swap.max");
  }
  return true;
}

void add_if_new(std::vector<std::string>& paths, std::string path) {
  if (std::ranges::count(paths, path) == 0) paths.push_back(std::move(path));
}

Failure kernel_refused(const std::string& path) {
  const std::string cause = errno_text(errno);
  return fail("limit_unenforceable",
              fmt::format("the kernel refused to set up {}: {}", path, cause),
              "Check that the cgroups above it allow the policy's limits.");
}

}  // namespace

Cgroups::Cgroups() {
  const std::string table = read_file("/proc/self/mounts", {64 * mib}).value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 4) continue;
    const std::string mount(fields[1]);
    const std::string_view type = fields[2];
    const std::string_view options = fields[3];
    if (!type.starts_with("cgroup") || !mount.starts_with(cgroup_root)) continue;
    mounts_.push_back(mount);
    if (type == "cgroup2" && mount == cgroup_root) is_v2_ = true;
    for (const char* controller : {"memory", "cpu", "cpuacct", "pids"}) {
      if (is_one_of(controller, options, ',')) find_v1_parent(mount, controller);
    }
  }
  if (is_v2_) find_v2_parent(cgroup_root);
}

void Cgroups::find_v1_parent(const std::string& mount, const std::string& controller) {
  for (const std::string& ancestor : own_ancestry(controller)) {
    std::string parent = mount + ancestor + "/mayfly";
    if (!can_make_parent(parent)) continue;
    parents_[controller] = std::move(parent);
    return;
  }
}

void Cgroups::find_v2_parent(const std::string& mount) {
  for (const std::string& ancestor : own_ancestry(v2_hierarchy)) {
    const std::string folder = mount + ancestor;
    const std::string parent = folder + "/mayfly";
    // Moving a process takes the right to write to the common ancestor of both cgroups.
    if (!can_write(folder + "/cgroup.procs") || !can_make_parent(parent)) continue;
    parent_path_ = ancestor + "/mayfly";
    // On v2 every cgroup counts CPU time, with no controller.
    parents_["cpuacct"] = parent;
    if (is_barred_by_own_processes(folder)) return;
    for (const char* controller : {"memory", "cpu", "pids"}) {
      if (can_enable_for_children(folder, controller)) parents_[controller] = parent;
    }
    return;
  }
}

bool Cgroups::make_parent(const std::string& controller, const std::string& parent) const {
  const bool was_made = make_cgroup(parent);
  if (!was_made && !can_write(parent)) return false;
  if (!is_v2_ || controller == "cpuacct") return true;
  if (!enable_for_children(folder_above(parent), controller)) return false;
  return enable_for_children(parent, controller);
}

void Cgroups::make_parents() {
  std::map<std::string, std::string> usable;
  for (const auto& [controller, parent] : parents_) {
    if (make_parent(controller, parent)) usable[controller] = parent;
  }
  parents_ = std::move(usable);
  has_made_parents_ = true;
}

Expected<Cgroups> Cgroups::make_group(const std::string& name) const {
  Cgroups group = *this;
  group.parent_path_ = path(name);
  for (auto& [controller, parent] : group.parents_) {
    parent += "/" + name;
    if (!make_parent(controller, parent)) return kernel_refused(parent);
  }
  return group;
}

std::string Cgroups::path_of(const ControlFile& file, const std::string& name) const {
  const auto parent = parents_.find(file.controller);
  if (parent == parents_.end()) return "";
  return fmt::format("{}/{}/{}", parent->second, name, is_v2_ ? file.v2_name : file.v1_name);
}

// A kernel can be built or booted without some files, and still have their controller.
bool Cgroups::has_optional_file(const ControlFile& file) const {
  const auto parent = parents_.find(file.controller);
  if (parent == parents_.end()) return false;
  if (has_made_parents_) return can_write(path_of(file, "."));
  if (is_v2_) return true;
  return exists(folder_above(parent->second) + "/" + file.v1_name);
}

bool Cgroups::can_enforce(Limit limit) const {
  switch (limit) {
    case Limit::memory:
      return parents_.contains(memory_limit_file.controller);
    case Limit::processes:
      return parents_.contains(task_limit_file.controller);
    case Limit::cpus:
      return has_optional_file(cpu_quota_file);
    case Limit::swap:
      if (is_v2_ && !has_made_parents_ && !v2_counts_swap()) return false;
      return has_optional_file(swap_limit_file);
  }
  return false;
}

std::vector<std::string> Cgroups::own_folders(const std::string& name) const {
  std::vector<std::string> folders;
  for (const auto& [controller, parent] : parents_) {
    add_if_new(folders, fmt::format("{}/{}", parent, name));
  }
  return folders;
}

std::vector<std::string> Cgroups::all_folders(const std::string& name) const {
  std::vector<std::string> folders = own_folders(name);
  for (const std::string& mount : mounts_) {
    if (can_write(mount)) add_if_new(folders, mount + path(name));
  }
  return folders;
}

std::vector<std::string> Cgroups::join_files(const std::string& name) const {
  // On v1, a thread that moves itself through "tasks" takes no lock on the whole host's forks.
  const char* file = is_v2_ ? "/cgroup.procs" : "/tasks";
  std::vector<std::string> files;
  for (const std::string& folder : own_folders(name)) files.push_back(folder + file);
  return files;
}

std::vector<Cgroups::Setting> Cgroups::settings(const std::string& name,
                                                const CgroupLimits& limits) const {
  std::vector<Setting> settings;
  const auto add = [&](const ControlFile& file, std::int64_t value) {
    settings.push_back({path_of(file, name), std::to_string(value)});
  };
  if (limits.memory) {
    add(memory_limit_file, *limits.memory);
    // v1 counts memory and swap together, and v2 counts swap alone.
    if (limits.no_swap) add(swap_limit_file, is_v2_ ? 0 : *limits.memory);
  }
  // The quota is for the period that a new cgroup has by default.
  static_assert(wire::cpu_period == 100'000);
  if (limits.cpu_quota) add(cpu_quota_file, *limits.cpu_quota);
  if (limits.tasks) add(task_limit_file, *limits.tasks);
  return settings;
}

Expected<void> Cgroups::create(const std::string& name, const CgroupLimits& limits) const {
  for (const std::string& folder : own_folders(name)) {
    if (!make_cgroup(folder)) return kernel_refused(folder);
  }
  for (const auto& [path, value] : settings(name, limits)) {
    if (!write_small_file(path, value)) return kernel_refused(path);
  }
  return {};
}

void Cgroups::lift_memory_limit(const std::string& name) const {
  // On v1, the limit on memory and swap must never be the lower one.
  if (!is_v2_) write_small_file(path_of(swap_limit_file, name), "-1");
  write_small_file(path_of(memory_limit_file, name), is_v2_ ? "max" : "-1");
}

void Cgroups::kill_all(const std::string& name) const {
  for (const std::string& folder : own_folders(name)) kill_listed(folder + "/cgroup.procs");
}

std::optional<bool> Cgroups::saw_memory_kill(const std::string& name) const {
  if (!can_enforce(Limit::memory)) return false;
  const std::int64_t kills = read_counter(path_of(memory_events_file, name), "oom_kill");
  if (kills < 0) return std::nullopt;
  return kills > 0;
}

std::optional<std::chrono::nanoseconds> Cgroups::cpu_time(const std::string& name) const {
  const std::string path = path_of(cpu_usage_file, name);
  if (is_v2_) {
    const std::int64_t micros = read_counter(path, "usage_usec");
    if (micros < 0) return std::nullopt;
    return std::chrono::microseconds(micros);
  }
  const auto nanos = parse_whole(trim(read_small_file(path)));
  if (!nanos) return std::nullopt;
  return std::chrono::nanoseconds(*nanos);
}

std::optional<MemoryUse> Cgroups::memory_use(const std::string& name) const {
  if (!can_enforce(Limit::memory)) return std::nullopt;
  const auto total = parse_whole(trim(read_small_file(path_of(memory_usage_file, name))));
  if (!total) return std::nullopt;
  const std::string details = path_of(memory_details_file, name);
  const std::int64_t cache =
      read_counter(details, "active_file") + read_counter(details, "inactive_file");
  return MemoryUse{.total = {*total}, .cache = {std::max<std::int64_t>(cache, 0)}};
}

}  // namespace mayfly::local
