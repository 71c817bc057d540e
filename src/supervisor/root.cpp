#include "supervisor/root.hpp"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstring>
#include <string_view>
#include <utility>

#include "base/fd.hpp"
#include "base/require.hpp"
#include "supervisor/files.hpp"
#include "wire/frames.hpp"

// Until the final chroot, relative paths are in the new root and absolute paths are in the old one.
namespace mayfly::supervisor {
namespace {

constexpr unsigned long restricted_flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;

std::string in_new_root(std::string_view path) { return "." + std::string(path); }

void make_read_only(const std::string& target) {
  must_mount("", target, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV);
}

void mount_devices() {
  must_mount("tmpfs", "dev", "tmpfs", MS_NOSUID, "mode=755,size=65536");
  for (const std::string name : {"null", "zero", "full", "random", "urandom", "tty"}) {
    const Fd mount_point(open(("dev/" + name).c_str(), O_CREAT | O_CLOEXEC, 0));
    must_mount("/dev/" + name, "dev/" + name, nullptr, MS_BIND);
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
  must_mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
             "newinstance,ptmxmode=0666,mode=0620");
}

// Node and Java size their heaps from the memory cgroup. The host has the memory controller in
// either cgroup v1 or cgroup v2, so v2 is mounted if v1 cannot be.
void mount_memory_cgroup() {
  if (mount("tmpfs", "sys/fs/cgroup", "tmpfs", restricted_flags, "mode=755") != 0) return;
  mkdir("sys/fs/cgroup/memory", 0755);
  if (mount("cgroup", "sys/fs/cgroup/memory", "cgroup", restricted_flags, "memory") == 0) {
    make_read_only("sys/fs/cgroup/memory");
  } else {
    mount("cgroup", "sys/fs/cgroup", "cgroup2", restricted_flags, nullptr);
  }
  make_read_only("sys/fs/cgroup");
}

void bind_read_only_if_present(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0) return;
  must_mount(path, path, nullptr, MS_BIND);
  make_read_only(path);
}

// Hides a folder under an empty tmpfs, and a file under /dev/null.
void mask_if_present(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return;
  if (S_ISDIR(status.st_mode)) {
    must_mount("tmpfs", path, "tmpfs", restricted_flags | MS_RDONLY);
  } else {
    must_mount("/dev/null", path, nullptr, MS_BIND);
  }
}

void mount_kernel_files() {
  must_mount("proc", "proc", "proc", restricted_flags);
  must_mount("sysfs", "sys", "sysfs", restricted_flags | MS_RDONLY);
  mount_memory_cgroup();
  for (const char* path : wire::read_only_paths) bind_read_only_if_present(in_new_root(path));
  for (const char* path : wire::masked_paths) mask_if_present(in_new_root(path));
}

std::string tmpfs_options(const wire::Scratch& scratch) {
  // The guest is given its own folders later, by `confine`.
  return "size=" + std::to_string(scratch.bytes) +
         (scratch.owned_by_guest ? ",mode=0755" : ",mode=1777");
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

void bring_up_loopback() {
  const Fd control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", 3);
  request.ifr_flags = IFF_UP | IFF_RUNNING;
  require(ioctl(control.get(), SIOCSIFFLAGS, &request) == 0, "bring up loopback");
}

// Returns only in the child. The parent exits when the child does.
void fork_into_pid_namespace() {
  const char* const step = "make a PID namespace";
  require(unshare(CLONE_NEWPID) == 0, step);
  const pid_t child = fork();
  require(child >= 0, step);
  if (child == 0) return;
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  _exit(0);
}

void enter_other_namespaces() {
  const char* const step = "make namespaces";
  constexpr std::string_view host_name = "sandbox";
  require(unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWCGROUP) == 0, step);
  require(sethostname(host_name.data(), host_name.size()) == 0, step);
}

}  // namespace

void must_mount(const std::string& source, const std::string& target, const char* type,
                unsigned long flags, const std::string& options) {
  require(mount(source.c_str(), target.c_str(), type, flags, options.c_str()) == 0,
          "mount " + target);
}

void fork_into_sandbox_root(const wire::Confinement& confinement) {
  fork_into_pid_namespace();
  umask(022);
  enter_other_namespaces();
  must_mount("", "/", nullptr, MS_REC | MS_PRIVATE);
  must_mount(wire::image_folder, wire::image_folder, nullptr, MS_BIND);
  require(chdir(wire::image_folder) == 0, "enter the image");
  mount_devices();
  mount_kernel_files();
  mount_scratch(confinement);
  must_mount(std::string(wire::volume_path), in_new_root(wire::volume_path), nullptr, MS_BIND);
  make_read_only(in_new_root(wire::volume_path));
  if (confinement.read_only) make_read_only(".");
  bring_up_loopback();
  must_mount(".", "/", nullptr, MS_MOVE);
  require(chroot(".") == 0, "change the root");
  require(chdir("/") == 0, "change the root");
}

}  // namespace mayfly::supervisor
