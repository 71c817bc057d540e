#include "supervisor/survey.hpp"

#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sys/klog.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/kernel_files.hpp"
#include "supervisor/rights.hpp"
#include "wire/confinement.hpp"

namespace mayfly::supervisor {
namespace {

// Returns every capability in the permitted set or the bounding set, as a bit mask. If the sets
// cannot be read, all capabilities are reported.
wire::Number reachable_capabilities() {
  std::uint64_t bits = held_capabilities();
  // A wire::Number is signed, so its top bit stays clear.
  constexpr unsigned usable_bits = 63;
  for (unsigned bit = 0; bit < usable_bits; ++bit) {
    const int in_bounding_set = prctl(PR_CAPBSET_READ, bit, 0, 0, 0);
    if (in_bounding_set < 0) break;
    if (in_bounding_set > 0) bits |= std::uint64_t{1} << bit;
  }
  return static_cast<wire::Number>(bits & INT64_MAX);
}

bool root_is_read_only() {
  struct statvfs root {};
  if (statvfs("/", &root) == 0 && (root.f_flag & ST_RDONLY) != 0) return true;
  // Older gVisor does not report the flag. The root is its first mount: "SOURCE / TYPE ro,...".
  const std::string mounts = read_small_file("/proc/self/mounts");
  constexpr std::string_view root_field = " / ";
  const std::size_t root_at = mounts.find(root_field);
  if (root_at == std::string::npos) return false;
  const std::size_t options_at = mounts.find(' ', root_at + root_field.size());
  if (options_at == std::string::npos) return false;
  return std::string_view(mounts).substr(options_at).starts_with(" ro");
}

// gVisor names itself at the start of the kernel log.
bool kernel_is_gvisor() {
  constexpr int syslog_action_read_all = 3;
  std::array<char, 256> log{};
  if (klogctl(syslog_action_read_all, log.data(), log.size() - 1) <= 0) return false;
  return std::string_view(log.data()).find("gVisor") != std::string_view::npos;
}

// Kernels with tunnel modules loaded put inert devices, such as tunl0, in every namespace. They
// are down, and only a capability could bring them up.
wire::Texts interfaces_that_are_up() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return {"(cannot be listed)"};
  wire::Texts names;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    const bool is_up = (entry->ifa_flags & IFF_UP) != 0;
    const bool is_listed = std::ranges::count(names, entry->ifa_name) > 0;
    if (is_up && !is_listed) names.emplace_back(entry->ifa_name);
  }
  freeifaddrs(list);
  return names;
}

// A file that is missing, or that says "max", sets no limit.
wire::Number read_limit(const std::string& file) {
  const std::string text = read_small_file("/sys/fs/cgroup/" + file);
  char* end = nullptr;
  const wire::Number limit = std::strtoll(text.c_str(), &end, 10);
  return end == text.c_str() ? wire::unlimited : limit;
}

void read_cgroup_limits(wire::Hello& hello) {
  if (access("/sys/fs/cgroup/memory.max", F_OK) == 0) {
    hello.memory_limit = read_limit("memory.max");
    hello.swap_limit = read_limit("memory.swap.max");
    return;
  }
  hello.memory_limit = read_limit("memory/memory.limit_in_bytes");
  // cgroup v1 counts memory and swap together.
  const wire::Number memory_and_swap = read_limit("memory/memory.memsw.limit_in_bytes");
  hello.swap_limit = std::max<wire::Number>(memory_and_swap - hello.memory_limit, 0);
}

// gVisor hides the host's cgroup, but gives that cgroup's memory limit as the machine's memory.
wire::Number total_memory() {
  struct sysinfo system {};
  if (sysinfo(&system) != 0) return wire::unlimited;
  return static_cast<wire::Number>(system.totalram * system.mem_unit);
}

// Lists the paths under /proc that should be masked or read-only, and are not.
wire::Texts exposed_paths() {
  wire::Texts exposed;
  // A runtime masks a file by mounting /dev/null over it.
  for (const char* path : {"/proc/kcore", "/proc/keys", "/proc/timer_list"}) {
    struct stat status {};
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) exposed.emplace_back(path);
  }
  for (const char* path : wire::read_only_paths) {
    struct statvfs mount {};
    if (statvfs(path, &mount) == 0 && (mount.f_flag & ST_RDONLY) == 0) exposed.emplace_back(path);
  }
  return exposed;
}

}  // namespace

wire::Hello inspect_confinement() {
  wire::Hello hello;
  hello.uid = geteuid();
  hello.gid = getegid();
  hello.capabilities = reachable_capabilities();
  hello.no_new_privileges = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
  hello.read_only_root = root_is_read_only();
  hello.seccomp = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == SECCOMP_MODE_FILTER;
  hello.gvisor = kernel_is_gvisor();
  hello.interfaces = interfaces_that_are_up();
  if (hello.gvisor) {
    hello.memory_limit = total_memory();
  } else {
    read_cgroup_limits(hello);
    hello.exposed_paths = exposed_paths();
  }
  return hello;
}

bool cgroup_saw_oom_kill() {
  return read_counter("/sys/fs/cgroup/memory.events", "oom_kill") > 0 ||
         read_counter("/sys/fs/cgroup/memory/memory.oom_control", "oom_kill") > 0;
}

}  // namespace mayfly::supervisor
