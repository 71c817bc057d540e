#include "backend/microvm/host_advice.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "backend/common/cache.hpp"
#include "backend/local/cgroup.hpp"
#include "base/kernel_files.hpp"
#include "base/text.hpp"

namespace mayfly::microvm {
namespace {

namespace fs = std::filesystem;

bool is_switched_on(const char* setting) { return trim(read_small_file(setting)) == "1"; }

bool may_swap_guests() {
  // The file has a heading, and a line for each swap area, which starts with its path.
  const bool has_swap = contains(read_small_file("/proc/swaps"), "\n/");
  // On version 1, a sandbox's cgroup bounds only the sum of its memory and its swap.
  const local::Cgroups cgroups;
  const bool cgroup_forbids_swap = cgroups.version() == 2 && cgroups.can_enforce(Limit::swap);
  return has_swap && !cgroup_forbids_swap;
}

std::vector<std::string> find_open_cpu_flaws() {
  std::vector<std::string> names;
  for (const std::string& path : cache::entries("/sys/devices/system/cpu/vulnerabilities")) {
    // A state may have several parts, as in "Mitigation: PTE Inversion; VMX: vulnerable".
    const std::string state = read_small_file(path);
    if (contains(state, "Vulnerable") || contains(state, "VMX: vulnerable")) {
      names.push_back(fs::path(path).filename());
    }
  }
  std::ranges::sort(names);
  return names;
}

bool others_can_change(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  if (status.st_uid != 0) return true;
  const bool is_sticky_folder = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
  const bool group_may_write = (status.st_mode & S_IWGRP) != 0 && status.st_gid != 0;
  const bool anyone_may_write = (status.st_mode & S_IWOTH) != 0;
  return (group_may_write || anyone_may_write) && !is_sticky_folder;
}

std::vector<std::string> find_changeable_paths(const std::vector<std::string>& trusted_paths) {
  std::set<std::string> changeable;
  for (const std::string& trusted : trusted_paths) {
    for (fs::path path = trusted; path.has_relative_path(); path = path.parent_path()) {
      if (others_can_change(path)) changeable.insert(path);
    }
  }
  return {changeable.begin(), changeable.end()};
}

}  // namespace

HostSettings read_host_settings(const std::vector<std::string>& trusted_paths) {
  return {.has_smt = is_switched_on("/sys/devices/system/cpu/smt/active"),
          .merges_pages = is_switched_on("/sys/kernel/mm/ksm/run"),
          .may_swap_guests = may_swap_guests(),
          .open_cpu_flaws = find_open_cpu_flaws(),
          .changeable_paths = find_changeable_paths(trusted_paths)};
}

void advise_on_host(const HostSettings& settings, Checkup& checkup) {
  if (!settings.changeable_paths.empty()) {
    checkup.add_warning("permissions",
                        "mayfly starts the monitor as root, and another user can change " +
                            join(settings.changeable_paths),
                        "Keep its programs and MAYFLY_CACHE where only root can write, such as in "
                        "/usr/local/bin and /var/cache/mayfly.");
  }
  if (!settings.open_cpu_flaws.empty()) {
    checkup.add_warning(
        "cpu flaws", "the kernel does not mitigate " + join(settings.open_cpu_flaws),
        "Update the kernel and the CPU's microcode, and boot without mitigations=off.");
  }
  if (settings.has_smt) {
    checkup.add_warning("smt", "two guests can share a core, which opens side channels",
                        "Boot with nosmt, if the guests' owners do not trust each other.");
  }
  if (settings.merges_pages) {
    checkup.add_warning("page merging", "the kernel merges equal pages, which opens a side channel",
                        "Write 2 to /sys/kernel/mm/ksm/run, and stop ksmtuned.");
  }
  if (settings.may_swap_guests) {
    checkup.add_warning("swap",
                        "a guest's memory can be written to the host's swap, and stay there",
                        "Run swapoff -a, or encrypt the swap.");
  }
}

}  // namespace mayfly::microvm
