#include "supervisor/confine.hpp"

#include <grp.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "supervisor/mounts.hpp"
#include "supervisor/rights.hpp"
#include "supervisor/scratch.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

// Reads from the host. The process exits if the host closes the stream first.
std::string read_exactly(std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const ssize_t count = read(STDIN_FILENO, &bytes[filled], size - filled);
    if (count == 0) _exit(0);
    if (count > 0) {
      filled += static_cast<std::size_t>(count);
      continue;
    }
    // Where stdin and stdout are one socket, gVisor leaves either of them non-blocking.
    require(errno == EINTR || errno == EAGAIN, "read from the host");
    pollfd readable{STDIN_FILENO, POLLIN, 0};
    poll(&readable, 1, -1);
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
    if (is_character_device(path)) make_device_read_only(path);
  }
}

void become_guest_user(const wire::Confinement& confinement, std::uint64_t kept_capabilities) {
  const auto uid = static_cast<uid_t>(confinement.uid);
  const auto gid = static_cast<gid_t>(confinement.gid);
  const auto allowed_capabilities = static_cast<std::uint64_t>(confinement.capabilities);
  for (const wire::Scratch& scratch : confinement.scratch) {
    if (!scratch.owned_by_guest) continue;
    require(chown(scratch.path.c_str(), uid, gid) == 0, "hand over " + scratch.path);
  }
  restrict_bounding_set(allowed_capabilities);

  const char* const step = "become the guest's user";
  if (kept_capabilities != 0) require(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0, step);
  if (!confinement.keeps_groups) require(setgroups(0, nullptr) == 0, step);
  require(setresgid(gid, gid, gid) == 0, step);
  require(setresuid(uid, uid, uid) == 0, step);
  // As under Docker, only a guest that is root holds the capabilities that the policy allows.
  const std::uint64_t guests_capabilities = uid == 0 ? allowed_capabilities : 0;
  set_capabilities(guests_capabilities | kept_capabilities, kept_capabilities);
  keep_through_exec(kept_capabilities);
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

}  // namespace

std::string read_payload() {
  const std::size_t size = wire::payload_size(read_exactly(wire::header_size));
  return read_exactly(std::min(size, wire::max_host_frame));
}

void confine(const wire::Confinement& confinement, std::uint64_t kept_capabilities) {
  replace_environment(confinement.env);
  umask(022);
  set_resource_limits(confinement.stack_bytes);
  // A supervisor that makes its own mounts has done these two along with them.
  if (confinement.work == wire::Confinement::user) {
    allow_low_ports();
    if (confinement.uid == 0 || confinement.capabilities != 0) remount_devices_read_only();
  }
  if (confinement.work >= wire::Confinement::user) {
    become_guest_user(confinement, kept_capabilities);
  }
  adopt_scratch_folders(confinement.scratch);
  require(chdir("/workspace") == 0, "enter the workspace");
  load_filter(confinement.filter);
}

}  // namespace mayfly::supervisor
