#include "supervisor/confine.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdlib>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "supervisor/root.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

std::string read_exactly(std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t have = 0; have < size;) {
    const ssize_t count = read(STDIN_FILENO, &bytes[have], size - have);
    if (count == 0) _exit(0);
    require(count > 0 || errno == EINTR, "read from the host");
    have += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return bytes;
}

// As Docker does, so that a guest may listen on any port of its own loopback.
void open_low_ports() {
  // Through a mount of its own, since /proc/sys is read-only by now.
  if (mkdir("/tmp/proc", 0700) != 0) return;
  if (mount("proc", "/tmp/proc", "proc", 0, nullptr) == 0) {
    set_value("/tmp/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    require(umount("/tmp/proc") == 0, "unmount /tmp/proc");
  }
  rmdir("/tmp/proc");
}

// The devices are bind mounts of the host's own, whose modes a guest that is root could change.
void seal_devices() {
  std::vector paths{"/dev/null",   "/dev/zero",    "/dev/full",
                    "/dev/random", "/dev/urandom", "/dev/tty"};
  paths.insert(paths.end(), wire::masked_paths.begin(), wire::masked_paths.end());
  for (const char* path : paths) {
    if (struct stat status{}; stat(path, &status) == 0 && S_ISCHR(status.st_mode))
      must_mount("", path, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID);
  }
}

void become_guest(const wire::Confinement& confinement) {
  const auto uid = static_cast<uid_t>(confinement.uid);
  const auto gid = static_cast<gid_t>(confinement.gid);
  const auto kept = static_cast<std::uint64_t>(confinement.capabilities);
  for (const wire::Scratch& scratch : wire::scratch_folders(confinement))
    require(!scratch.guests_own || chown(scratch.path, uid, gid) == 0, "hand over the workspace");
  for (unsigned bit = 0; bit < 64 && prctl(PR_CAPBSET_READ, bit, 0, 0, 0) >= 0; ++bit)
    require((kept >> bit & 1U) != 0 || prctl(PR_CAPBSET_DROP, bit, 0, 0, 0) == 0,
            "drop a capability");
  require(
      setgroups(0, nullptr) == 0 && setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0,
      "become the guest's user");
  // As under Docker, only root holds the capabilities that it may have.
  const std::uint64_t held = uid == 0 ? kept : 0;
  const auto low = static_cast<std::uint32_t>(held);
  const auto high = static_cast<std::uint32_t>(held >> 32U);
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> sets{{{low, low, 0}, {high, high, 0}}};
  require(syscall(SYS_capset, &header, sets.data()) == 0, "set the capabilities");
}

// As near as the hard limit allows.
void set_limit(int resource, rlim_t soft, rlim_t hard) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit = {std::min(limit.rlim_max, soft), std::min(limit.rlim_max, hard)};
  require(setrlimit(resource, &limit) == 0, "set a resource limit");
}

void load_filter(const std::string& program) {
  std::vector<sock_filter> instructions(program.size() / sizeof(sock_filter));
  std::memcpy(instructions.data(), program.data(), instructions.size() * sizeof(sock_filter));
  const sock_fprog filter{static_cast<unsigned short>(instructions.size()), instructions.data()};
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) == 0,
          "load the system-call filter");
}

}  // namespace

wire::Confinement read_confinement() {
  const std::size_t size = wire::payload_size(read_exactly(wire::header_size));
  auto confinement =
      wire::decode<wire::Confinement>(read_exactly(std::min(size, wire::max_host_frame)));
  if (!confinement) _exit(1);
  return std::move(*confinement);
}

void confine(const wire::Confinement& confinement) {
  clearenv();
  for (const std::string& entry : confinement.env) {
    const std::size_t equals = entry.find('=');
    setenv(entry.substr(0, equals).c_str(), entry.substr(equals + 1).c_str(), 1);
  }
  umask(022);
  set_limit(RLIMIT_CORE, 0, 0);
  set_limit(RLIMIT_NOFILE, wire::max_descriptors, wire::max_descriptors);
  // Those of the shell that started mayfly are no part of the policy.
  set_limit(RLIMIT_STACK, 8U << 20U, RLIM_INFINITY);
  for (const int resource : {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_DATA})
    set_limit(resource, RLIM_INFINITY, RLIM_INFINITY);
  if (confinement.work >= wire::Confinement::user) {
    open_low_ports();
    if (confinement.uid == 0 || confinement.capabilities != 0) seal_devices();
    become_guest(confinement);
  }
  require(chdir("/workspace") == 0, "enter the workspace");
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "give up new privileges");
  if (!confinement.filter.empty()) load_filter(confinement.filter);
}

}  // namespace mayfly::supervisor
