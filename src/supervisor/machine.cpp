#include "supervisor/machine.hpp"

#include <poll.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>

// This header needs <sys/socket.h> before it.
#include <linux/vm_sockets.h>

#include <string>
#include <utility>
#include <vector>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "supervisor/mounts.hpp"
#include "supervisor/thrashing.hpp"

namespace mayfly::supervisor::machine {
namespace {

constexpr const char* sandbox_cgroup = "/cgroup/sandbox/";
constexpr int max_device_polls = 10'000;
constexpr useconds_t device_poll_interval_us = 1000;
constexpr int max_virtio_devices = 4;

std::string cgroup_file(const char* name) { return std::string(sandbox_cgroup) + name; }

void mount_on_new_folder(const char* source, const char* target, const char* type,
                         unsigned long flags = 0) {
  mkdir(target, 0755);
  must_mount(source, target, type, flags);
}

// Drivers find their devices in the background, so a device has to be polled for.
template <class Condition>
void wait_until(Condition condition, const char* step) {
  for (int polls = 0; !condition(); ++polls) {
    require(polls < max_device_polls, step);
    usleep(device_poll_interval_us);
  }
}

std::vector<std::string> list_modules() {
  std::vector<std::string> paths;
  for (int index = 0;; ++index) {
    std::string path = std::string(wire::modules_folder) + "/" + std::to_string(index);
    if (access(path.c_str(), F_OK) != 0) return paths;
    paths.push_back(std::move(path));
  }
}

bool load_module(const std::string& path) {
  const Fd module(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return syscall(SYS_finit_module, module.get(), "", 0) == 0 || errno == EEXIST;
}

// Dependencies between modules differ from kernel to kernel, so a module that fails to load is
// tried again after the others.
void load_modules() {
  std::vector<std::string> pending = list_modules();
  while (!pending.empty()) {
    const std::size_t loaded = std::erase_if(pending, load_module);
    require(loaded > 0, "load a kernel module");
  }
}

[[noreturn]] void power_off_after(pid_t child) {
  waitpid(child, nullptr, 0);
  tcdrain(STDERR_FILENO);
  // A reboot ends the monitor.
  _exit(reboot(RB_AUTOBOOT));
}

// This process holds the host's stream open, so that the report reaches the host before its end.
[[noreturn]] void report_oom_kill_after(pid_t child) {
  waitpid(child, nullptr, 0);
  if (read_counter(cgroup_file("memory.events"), "oom_kill") > 0) {
    write_all(STDERR_FILENO, std::string(wire::out_of_memory_line) + "\n");
    tcdrain(STDERR_FILENO);
  }
  _exit(0);
}

// The port's name contains the number of its virtio device, so each number is tried.
Fd try_open_host_port() {
  for (int device = 0; device < max_virtio_devices; ++device) {
    const std::string path = "/dev/vport" + std::to_string(device) + "p1";
    Fd port(open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (port) return port;
  }
  return {};
}

bool has_input(const Fd& port) {
  pollfd watched{port.get(), POLLIN, 0};
  return poll(&watched, 1, 0) > 0 && watched.revents == POLLIN;
}

Fd open_serial_link() {
  Fd port;
  const auto open_port = [&] {
    port = try_open_host_port();
    return static_cast<bool>(port);
  };
  wait_until(open_port, "find the host's port");
  // Until the driver knows that the host's end is open, a read would report the end of the stream.
  wait_until([&] { return has_input(port); }, "hear from the host");
  return port;
}

Fd open_vsock_link() {
  sockaddr_vm host{};
  host.svm_family = AF_VSOCK;
  host.svm_cid = VMADDR_CID_HOST;
  host.svm_port = wire::vsock_port;
  Fd link(socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0));
  require(static_cast<bool>(link), "make a vsock socket, which needs a kernel that has vsock");
  // The host keeps the clock. The kernel's own limit of two seconds is too short for a busy host.
  const timeval patience{.tv_sec = 3600, .tv_usec = 0};
  setsockopt(link.get(), AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &patience, sizeof patience);
  const auto* address = reinterpret_cast<const sockaddr*>(&host);
  require(connect(link.get(), address, sizeof host) == 0, "connect to the host");
  return link;
}

void mount_image(bool needs_writing) {
  const char* const disk = "/dev/vda";
  wait_until([&] { return access(disk, F_OK) == 0; }, "find the image's disk");
  if (!needs_writing) {
    mount_on_new_folder(disk, wire::image_folder, "ext4", MS_RDONLY);
    return;
  }
  // A writable root is an overlay of a tmpfs on the read-only disk.
  mount_on_new_folder(disk, "/lower", "ext4", MS_RDONLY);
  mount_on_new_folder("tmpfs", "/layer", "tmpfs");
  for (const char* folder : {"/layer/upper", "/layer/work", wire::image_folder}) {
    mkdir(folder, 0755);
  }
  must_mount("overlay", wire::image_folder, "overlay", MS_NOSUID | MS_NODEV,
             "lowerdir=/lower,upperdir=/layer/upper,workdir=/layer/work");
}

void write_cgroup_file(const char* name, wire::Number value) {
  require(write_small_file(cgroup_file(name), std::to_string(value)), "set a limit");
}

void join_limited_cgroup(const wire::Confinement& confinement) {
  mount_on_new_folder("cgroup", "/cgroup", "cgroup2");
  require(write_small_file("/cgroup/cgroup.subtree_control", "+memory +pids +cpu"),
          "make a cgroup");
  require(mkdir(sandbox_cgroup, 0755) == 0, "make a cgroup");
  write_cgroup_file("memory.max", confinement.memory_bytes);
  // This process counts against the limit too.
  write_cgroup_file("pids.max", confinement.processes + 1);
  write_cgroup_file("cpu.max", confinement.cpu_quota);
  constexpr wire::Number this_process = 0;
  write_cgroup_file("cgroup.procs", this_process);
}

}  // namespace

void boot(std::string_view link) {
  const pid_t child = fork();
  if (child != 0) {
    if (fork() == 0) watch_for_thrashing(sandbox_cgroup);
    power_off_after(child);
  }
  mount_on_new_folder("devtmpfs", "/dev", "devtmpfs");
  load_modules();
  const Fd stream = link == wire::vsock_link ? open_vsock_link() : open_serial_link();
  const pid_t sandbox = fork();
  require(sandbox >= 0, "start the sandbox");
  if (sandbox > 0) report_oom_kill_after(sandbox);
  dup2(stream.get(), STDIN_FILENO);
  dup2(stream.get(), STDOUT_FILENO);
}

void mount_root_and_join_cgroup(const wire::Confinement& confinement) {
  mount_image(!confinement.read_only || confinement.lacks_mount_points);
  join_limited_cgroup(confinement);
}

}  // namespace mayfly::supervisor::machine
