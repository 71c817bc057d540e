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
#include <array>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "supervisor/root.hpp"
#include "supervisor/scratch.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

constexpr unsigned capability_bits = 64;

// Reads from the host. The process exits if the host closes the stream first.
std::string read_exactly(std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t count = read(STDIN_FILENO, &bytes[filled], size - filled);
    if (count == 0) _exit(0);
    require(count > 0 || errno == EINTR, "read from the host");
    if (count > 0) filled += static_cast<std::size_t>(count);
  }
  return bytes;
}

void replace_environment(const wire::Texts& entries) {
  clearenv();
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.find('=');
    const std::string name = entry.substr(0, equals);
    const std::string value = entry.substr(equals + 1);
    setenv(name.c_str(), value.c_str(), /*replace=*/1);
  }
}

// Lets the guest listen on any port of its own loopback, as Docker does.
void allow_low_ports() {
  // /proc/sys is already read-only, so the setting is written through a temporary mount.
  if (mkdir("/tmp/proc", 0700) != 0) return;
  if (mount("proc", "/tmp/proc", "proc", 0, nullptr) == 0) {
    write_small_file("/tmp/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    require(umount("/tmp/proc") == 0, "unmount /tmp/proc");
  }
  rmdir("/tmp/proc");
}

bool is_character_device(const char* path) {
  struct stat status {};
  return stat(path, &status) == 0 && S_ISCHR(status.st_mode);
}

// The devices are bind mounts of the host's own, whose modes a guest that is root could change.
void remount_devices_read_only() {
  std::vector paths{"/dev/null",   "/dev/zero",    "/dev/full",
                    "/dev/random", "/dev/urandom", "/dev/tty"};
  // A masked file is a bind mount of /dev/null too.
  paths.insert(paths.end(), wire::masked_paths.begin(), wire::masked_paths.end());
  for (const char* path : paths) {
    if (!is_character_device(path)) continue;
    must_mount("", path, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID);
  }
}

void restrict_bounding_set(std::uint64_t allowed) {
  for (unsigned bit = 0; bit < capability_bits; ++bit) {
    const bool kernel_knows_it = prctl(PR_CAPBSET_READ, bit, 0, 0, 0) >= 0;
    if (!kernel_knows_it) return;
    const bool is_allowed = ((allowed >> bit) & 1U) != 0;
    if (!is_allowed) require(prctl(PR_CAPBSET_DROP, bit, 0, 0, 0) == 0, "drop a capability");
  }
}

void set_capabilities(std::uint64_t capabilities) {
  const auto low = static_cast<std::uint32_t>(capabilities);
  const auto high = static_cast<std::uint32_t>(capabilities >> 32U);
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> sets{};
  sets[0] = {.effective = low, .permitted = low, .inheritable = 0};
  sets[1] = {.effective = high, .permitted = high, .inheritable = 0};
  require(syscall(SYS_capset, &header, sets.data()) == 0, "set the capabilities");
}

void become_guest_user(const wire::Confinement& confinement) {
  const auto uid = static_cast<uid_t>(confinement.uid);
  const auto gid = static_cast<gid_t>(confinement.gid);
  const auto allowed_capabilities = static_cast<std::uint64_t>(confinement.capabilities);
  for (const wire::Scratch& scratch : confinement.scratch) {
    if (!scratch.owned_by_guest) continue;
    require(chown(scratch.path.c_str(), uid, gid) == 0, "hand over " + scratch.path);
  }
  restrict_bounding_set(allowed_capabilities);

  const char* const step = "become the guest's user";
  require(setgroups(0, nullptr) == 0, step);
  require(setresgid(gid, gid, gid) == 0, step);
  require(setresuid(uid, uid, uid) == 0, step);
  // As under Docker, only a guest that is root holds the capabilities that the policy allows.
  set_capabilities(uid == 0 ? allowed_capabilities : 0);
}

// Sets a resource limit. A value above the inherited hard limit is lowered to it.
void set_limit(int resource, rlim_t soft, rlim_t hard) {
  rlimit inherited{};
  getrlimit(resource, &inherited);
  const rlimit limit{.rlim_cur = std::min(inherited.rlim_max, soft),
                     .rlim_max = std::min(inherited.rlim_max, hard)};
  require(setrlimit(resource, &limit) == 0, "set a resource limit");
}

void set_resource_limits(wire::Number stack_bytes) {
  set_limit(RLIMIT_CORE, 0, 0);
  set_limit(RLIMIT_NOFILE, wire::max_descriptors, wire::max_descriptors);
  // The limits of the shell that started mayfly are not part of the policy, so they are reset.
  set_limit(RLIMIT_STACK, static_cast<rlim_t>(stack_bytes), RLIM_INFINITY);
  for (const int resource : {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_DATA}) {
    set_limit(resource, RLIM_INFINITY, RLIM_INFINITY);
  }
}

void load_seccomp_filter(const std::string& program) {
  std::vector<sock_filter> instructions(program.size() / sizeof(sock_filter));
  std::memcpy(instructions.data(), program.data(), instructions.size() * sizeof(sock_filter));
  const sock_fprog filter{static_cast<unsigned short>(instructions.size()), instructions.data()};
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) == 0,
          "load the system-call filter");
}

}  // namespace

wire::Confinement read_confinement() {
  const std::size_t size = wire::payload_size(read_exactly(wire::header_size));
  const std::string payload = read_exactly(std::min(size, wire::max_host_frame));
  auto confinement = wire::decode<wire::Confinement>(payload);
  if (!confinement) _exit(1);
  return std::move(*confinement);
}

void confine(const wire::Confinement& confinement) {
  replace_environment(confinement.env);
  umask(022);
  set_resource_limits(confinement.stack_bytes);
  if (confinement.work >= wire::Confinement::user) {
    allow_low_ports();
    if (confinement.uid == 0 || confinement.capabilities != 0) remount_devices_read_only();
    become_guest_user(confinement);
  }
  adopt_scratch_folders(confinement.scratch);
  require(chdir("/workspace") == 0, "enter the workspace");
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "give up new privileges");
  if (!confinement.filter.empty()) load_seccomp_filter(confinement.filter);
}

}  // namespace mayfly::supervisor
