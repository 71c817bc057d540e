#include "supervisor/root.hpp"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fd.hpp"
#include "base/require.hpp"
#include "wire/frames.hpp"

// Until the last step, the working folder is the new root, and "/" the old one.
namespace mayfly::supervisor {
namespace {

constexpr unsigned long inert = MS_NOSUID | MS_NODEV | MS_NOEXEC;

std::string inside(std::string_view path) { return "." + std::string(path); }

void make_read_only(const std::string& target) {
  must_mount("", target, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV);
}

void mount_devices() {
  must_mount("tmpfs", "dev", "tmpfs", MS_NOSUID, "mode=755,size=65536");
  for (const std::string name : {"null", "zero", "full", "random", "urandom", "tty"}) {
    const Fd place(open(("dev/" + name).c_str(), O_CREAT | O_CLOEXEC, 0));
    must_mount("/dev/" + name, "dev/" + name, nullptr, MS_BIND);
  }
  for (const auto& [target, link] : {std::pair{"/proc/self/fd", "dev/fd"},
                                     {"/proc/self/fd/0", "dev/stdin"},
                                     {"/proc/self/fd/1", "dev/stdout"},
                                     {"/proc/self/fd/2", "dev/stderr"},
                                     {"pts/ptmx", "dev/ptmx"}})
    require(symlink(target, link) == 0, "link in /dev");
  require(mkdir("dev/pts", 0755) == 0 && mkdir("dev/shm", 0755) == 0, "make a folder in /dev");
  must_mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
             "newinstance,ptmxmode=0666,mode=0620");
}

void mount_kernel_files() {
  must_mount("proc", "proc", "proc", inert);
  must_mount("sysfs", "sys", "sysfs", inert | MS_RDONLY);
  // Node and Java size their heaps by it. The host has the controller in only one of the two.
  if (mount("tmpfs", "sys/fs/cgroup", "tmpfs", inert, "mode=755") == 0) {
    mkdir("sys/fs/cgroup/memory", 0755);
    if (mount("cgroup", "sys/fs/cgroup/memory", "cgroup", inert, "memory") == 0)
      make_read_only("sys/fs/cgroup/memory");
    else
      mount("cgroup", "sys/fs/cgroup", "cgroup2", inert, nullptr);
    make_read_only("sys/fs/cgroup");
  }
  for (const char* path : wire::read_only_paths) {
    if (access(inside(path).c_str(), F_OK) != 0) continue;
    must_mount(inside(path), inside(path), nullptr, MS_BIND);
    make_read_only(inside(path));
  }
  for (const char* path : wire::masked_paths) {
    struct stat status {};
    if (stat(inside(path).c_str(), &status) != 0) continue;
    S_ISDIR(status.st_mode) ? must_mount("tmpfs", inside(path), "tmpfs", inert | MS_RDONLY)
                            : must_mount("/dev/null", inside(path), nullptr, MS_BIND);
  }
}

void mount_scratch(const wire::Confinement& confinement) {
  for (const wire::Scratch& scratch : wire::scratch_folders(confinement)) {
    std::string options;
    for (const std::string& option : wire::tmpfs_options(scratch, confinement))
      options += option + ",";
    must_mount("tmpfs", inside(scratch.path), "tmpfs",
               scratch.executable ? MS_NOSUID | MS_NODEV : inert, options);
  }
}

void raise_loopback() {
  const Fd any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", 3);
  request.ifr_flags = IFF_UP | IFF_RUNNING;
  require(ioctl(any.get(), SIOCSIFFLAGS, &request) == 0, "bring up loopback");
}

}  // namespace

void must_mount(const std::string& source, const std::string& target, const char* type,
                unsigned long flags, const std::string& options) {
  require(mount(source.c_str(), target.c_str(), type, flags, options.c_str()) == 0,
          "mount " + target);
}

bool enter_root(const wire::Confinement& confinement) {
  const pid_t child = unshare(CLONE_NEWPID) == 0 ? fork() : -1;
  require(child >= 0, "make a PID namespace");
  if (child > 0) {
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
    return false;
  }
  umask(022);
  require(unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWCGROUP) == 0 &&
              sethostname("sandbox", 7) == 0,
          "make namespaces");
  must_mount("", "/", nullptr, MS_REC | MS_PRIVATE);
  must_mount(wire::image_folder, wire::image_folder, nullptr, MS_BIND);
  require(chdir(wire::image_folder) == 0, "enter the image");
  mount_devices();
  mount_kernel_files();
  mount_scratch(confinement);
  must_mount(std::string(wire::volume_path), inside(wire::volume_path), nullptr, MS_BIND);
  make_read_only(inside(wire::volume_path));
  if (confinement.read_only) make_read_only(".");
  raise_loopback();
  must_mount(".", "/", nullptr, MS_MOVE);
  require(chroot(".") == 0 && chdir("/") == 0, "change the root");
  return true;
}

}  // namespace mayfly::supervisor
