#include "supervisor/mounts.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <string_view>
#include <utility>

#include "base/fd.hpp"
#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "supervisor/files.hpp"

namespace mayfly::supervisor {
namespace {

constexpr unsigned long restricted_flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;

std::string in_new_root(std::string_view path) { return "." + std::string(path); }

void bind_read_only_if_present(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return;
  must_mount(path, path, nullptr, MS_BIND);
  make_read_only(path);
}

// Hides a folder under an empty tmpfs, and a file under the new root's /dev/null.
void mask_if_present(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return;
  if (S_ISDIR(status.st_mode)) {
    must_mount("tmpfs", path, "tmpfs", restricted_flags | MS_RDONLY);
  } else {
    must_mount("dev/null", path, nullptr, MS_BIND);
  }
}

void mask_paths_below(std::string_view folder) {
  for (const std::string_view path : wire::masked_paths) {
    if (path.starts_with(folder)) mask_if_present(in_new_root(path));
  }
}

std::string tmpfs_options(const wire::Scratch& scratch) {
  // The guest is given its own folders later, by `confine`.
  return "size=" + std::to_string(scratch.bytes) +
         (scratch.owned_by_guest ? ",mode=0755" : ",mode=1777");
}

}  // namespace

void must_mount(const std::string& source, const std::string& target, const char* type,
                unsigned long flags, const std::string& options) {
  require(mount(source.c_str(), target.c_str(), type, flags, options.c_str()) == 0,
          "mount " + target);
}

void make_read_only(const std::string& target) {
  must_mount("", target, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV);
}

void make_device_read_only(const std::string& target) {
  // In a user namespace, the kernel refuses a remount that would drop the host's noexec.
  struct statvfs current {};
  require(statvfs(target.c_str(), &current) == 0, "look at " + target);
  unsigned long flags = MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID;
  if ((current.f_flag & ST_NOEXEC) != 0) flags |= MS_NOEXEC;
  must_mount("", target, nullptr, flags);
}

void mount_devices() {
  must_mount("tmpfs", "dev", "tmpfs", MS_NOSUID, "mode=755,size=65536");
  for (const std::string name : {"null", "zero", "full", "random", "urandom", "tty"}) {
    const Fd mount_point(open(("dev/" + name).c_str(), O_CREAT | O_CLOEXEC, 0));
    must_mount("/dev/" + name, "dev/" + name, nullptr, MS_BIND);
    // It is the host's own device, whose mode a guest that is root could change.
    make_device_read_only("dev/" + name);
  }
  for (const auto& [target, link] : {std::pair{"/proc/self/fd", "dev/fd"},
                                     {"/proc/self/fd/0", "dev/stdin"},
                                     {"/proc/self/fd/1", "dev/stdout"},
                                     {"/proc/self/fd/2", "dev/stderr"},
                                     {"pts/ptmx", "dev/ptmx"}})
    require(symlink(target, link) == 0, "link in /dev");
  for (const char* folder : {"dev/pts", "dev/shm"}) {
    require(mkdir(folder, 0755) == 0, "make a folder in /dev");
  }
}

void mount_terminals() {
  must_mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
             "newinstance,ptmxmode=0666,mode=0620");
}

void mount_proc() {
  must_mount("proc", "proc", "proc", restricted_flags);
  write_small_file("proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
  for (const char* path : wire::read_only_paths) bind_read_only_if_present(in_new_root(path));
  mask_paths_below("/proc/");
}

void mount_sys() {
  must_mount("sysfs", "sys", "sysfs", restricted_flags | MS_RDONLY);
  mask_paths_below("/sys/");
  if (mount("tmpfs", "sys/fs/cgroup", "tmpfs", restricted_flags, "mode=755") != 0) return;
  mkdir("sys/fs/cgroup/memory", 0755);
  make_read_only("sys/fs/cgroup");
}

// Node and Java size their heaps from the memory cgroup. The host has the memory controller in
// either cgroup v1 or cgroup v2, so v2 is mounted if v1 cannot be.
void mount_memory_cgroup() {
  constexpr unsigned long flags = restricted_flags | MS_RDONLY;
  if (mount("cgroup", "sys/fs/cgroup/memory", "cgroup", flags, "memory") == 0) return;
  mount("cgroup", "sys/fs/cgroup", "cgroup2", flags, nullptr);
}

// A mount point that is missing is made in the sandbox's own layer, or in another scratch folder.
void mount_scratch(const wire::Confinement& confinement) {
  for (const wire::Scratch& scratch : confinement.scratch) {
    const std::string target = in_new_root(scratch.path);
    require(make_parents(target + "/") == 0, "make the folder " + scratch.path);
    const unsigned long flags = scratch.executable ? MS_NOSUID | MS_NODEV : restricted_flags;
    must_mount("tmpfs", target, "tmpfs", flags, tmpfs_options(scratch));
  }
}

}  // namespace mayfly::supervisor
