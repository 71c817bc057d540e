#include "supervisor/survey.hpp"

#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sys/klog.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>

#include "base/kernel_files.hpp"
#include "wire/confinement.hpp"

namespace mayfly::supervisor {
namespace {

wire::Number capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return INT64_MAX;
  std::uint64_t bits = sets[0].permitted | std::uint64_t{sets[1].permitted} << 32U;
  for (unsigned bit = 0; bit < 63; ++bit) {
    const int bounded = prctl(PR_CAPBSET_READ, bit, 0, 0, 0);
    if (bounded < 0) break;
    if (bounded > 0) bits |= std::uint64_t{1} << bit;
  }
  return static_cast<wire::Number>(bits & INT64_MAX);
}

bool root_is_read_only() {
  struct statvfs root {};
  if (statvfs("/", &root) == 0 && (root.f_flag & ST_RDONLY) != 0) return true;
  // Older gVisor does not report the flag. The root is its first mount: "SOURCE / TYPE ro,...".
  const std::string mounts = read_small_file("/proc/self/mounts");
  const std::size_t type = mounts.find(" / ");
  const std::size_t options = mounts.find(' ', type + 3);
  return type != std::string::npos && options != std::string::npos &&
         mounts.compare(options, 3, " ro") == 0;
}

bool kernel_is_gvisor() {
  constexpr int read_all = 3;
  std::array<char, 256> log{};
  return klogctl(read_all, log.data(), log.size() - 1) > 0 &&
         std::string_view(log.data()).find("gVisor") != std::string_view::npos;
}

// Kernels with tunnel modules loaded put inert devices, such as tunl0, in every namespace. They
// are down, and only a capability could bring them up.
wire::Texts interfaces_that_are_up() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return {"(cannot be listed)"};
  wire::Texts names;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if ((entry->ifa_flags & IFF_UP) != 0 && std::ranges::count(names, entry->ifa_name) == 0) {
      names.emplace_back(entry->ifa_name);
    }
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
  const wire::Number both = read_limit("memory/memory.memsw.limit_in_bytes");
  hello.swap_limit = std::max<wire::Number>(both - hello.memory_limit, 0);
}

// gVisor hides the host's cgroup, but gives that cgroup's memory limit as the machine's memory.
wire::Number total_memory() {
  struct sysinfo system {};
  if (sysinfo(&system) != 0) return wire::unlimited;
  return static_cast<wire::Number>(system.totalram * system.mem_unit);
}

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

wire::Hello survey() {
  wire::Hello hello;
  hello.uid = geteuid();
  hello.gid = getegid();
  hello.capabilities = capabilities();
  hello.no_new_privileges = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
  hello.read_only_root = root_is_read_only();
  hello.seccomp = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) == 2;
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

bool cgroup_saw_memory_kill() {
  return read_counter("/sys/fs/cgroup/memory.events", "oom_kill") > 0 ||
         read_counter("/sys/fs/cgroup/memory/memory.oom_control", "oom_kill") > 0;
}

}  // namespace mayfly::supervisor
