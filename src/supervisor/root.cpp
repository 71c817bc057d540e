#include "supervisor/root.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstring>
#include <string_view>

#include "base/fd.hpp"
#include "base/require.hpp"
#include "supervisor/mounts.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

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

void mount_volume() {
  const std::string volume(wire::volume_path);
  must_mount(volume, "." + volume, nullptr, MS_BIND);
  make_read_only("." + volume);
}

}  // namespace

void enter_sandbox_namespaces() {
  const char* const step = "make namespaces";
  constexpr std::string_view host_name = "sandbox";
  require(unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWCGROUP) == 0, step);
  require(sethostname(host_name.data(), host_name.size()) == 0, step);
}

void bring_up_loopback() {
  const Fd control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", 3);
  request.ifr_flags = IFF_UP | IFF_RUNNING;
  require(ioctl(control.get(), SIOCSIFFLAGS, &request) == 0, "bring up loopback");
}

void fork_into_sandbox_root(const wire::Confinement& confinement) {
  fork_into_pid_namespace();
  umask(022);
  enter_sandbox_namespaces();
  must_mount("", "/", nullptr, MS_REC | MS_PRIVATE);
  must_mount(wire::image_folder, wire::image_folder, nullptr, MS_BIND);
  require(chdir(wire::image_folder) == 0, "enter the image");
  mount_devices();
  mount_terminals();
  mount_proc();
  mount_sys();
  mount_memory_cgroup();
  mount_scratch(confinement);
  mount_volume();
  if (confinement.read_only) make_read_only(".");
  bring_up_loopback();
  must_mount(".", "/", nullptr, MS_MOVE);
  require(chroot(".") == 0, "change the root");
  require(chdir("/") == 0, "change the root");
}

}  // namespace mayfly::supervisor
