#include "supervisor/machine.hpp"

#include <poll.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "supervisor/root.hpp"

namespace mayfly::supervisor::machine {
namespace {

constexpr const char* cgroup = "/cgroup/sandbox/";

void mount_new(const char* source, const char* target, const char* type, unsigned long flags = 0) {
  mkdir(target, 0755);
  must_mount(source, target, type, flags);
}

// Drivers find their devices in the background.
template <class Condition>
void await(Condition holds, const char* what) {
  for (int looks = 0; !holds(); ++looks) {
    require(looks < 10'000, what);
    usleep(1000);
  }
}

// Which needs which differs between kernels, so those that fail are tried again after the others.
void load_modules() {
  std::vector<std::string> paths;
  for (std::string path;
       access((path = wire::modules_folder + ("/" + std::to_string(paths.size()))).c_str(), F_OK) ==
       0;)
    paths.push_back(path);
  const auto load = [](const std::string& path) {
    const Fd module(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return syscall(SYS_finit_module, module.get(), "", 0) == 0 || errno == EEXIST;
  };
  while (!paths.empty()) require(std::erase_if(paths, load) > 0, "load a kernel module");
}

[[noreturn]] void power_off_after(pid_t child) {
  waitpid(child, nullptr, 0);
  if (read_counter(cgroup + std::string("memory.events"), "oom_kill") > 0)
    write_all(STDERR_FILENO, std::string(wire::out_of_memory_line) + "\n");
  tcdrain(STDERR_FILENO);
  // QEMU is told to end at a reboot.
  _exit(reboot(RB_AUTOBOOT));
}

// The port's name has the number of its virtio device.
Fd open_port() {
  Fd port;
  for (int device = 0; device < 4 && !port; ++device)
    port.reset(open(("/dev/vport" + std::to_string(device) + "p1").c_str(), O_RDWR | O_CLOEXEC));
  return port;
}

void mount_image(bool read_only) {
  await([] { return access("/dev/vda", F_OK) == 0; }, "find the image's disk");
  mount_new("/dev/vda", read_only ? wire::image_folder : "/lower", "ext4", MS_RDONLY);
  if (read_only) return;
  mount_new("tmpfs", "/layer", "tmpfs");
  for (const char* folder : {"/layer/upper", "/layer/work", wire::image_folder})
    mkdir(folder, 0755);
  must_mount("overlay", wire::image_folder, "overlay", MS_NOSUID | MS_NODEV,
             "lowerdir=/lower,upperdir=/layer/upper,workdir=/layer/work");
}

}  // namespace

void boot() {
  if (const pid_t child = fork(); child != 0) power_off_after(child);
  mount_new("devtmpfs", "/dev", "devtmpfs");
  load_modules();
  Fd port;
  await([&] { return static_cast<bool>(port = open_port()); }, "find the host's port");
  // Until the host's end is known to be open, a read would give the end of the stream.
  await(
      [&] {
        pollfd watched{port.get(), POLLIN, 0};
        return poll(&watched, 1, 0) > 0 && watched.revents == POLLIN;
      },
      "hear from the host");
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) dup2(port.get(), fd);
}

void furnish(const wire::Confinement& confinement) {
  mount_image(confinement.read_only);
  mount_new("cgroup", "/cgroup", "cgroup2");
  require(
      set_value("/cgroup/cgroup.subtree_control", "+memory +pids +cpu") && mkdir(cgroup, 0755) == 0,
      "make a cgroup");
  // This process takes one of the tasks.
  for (const auto& [file, value] : {std::pair{"memory.max", confinement.memory_bytes},
                                    {"pids.max", confinement.processes + 1},
                                    {"cpu.max", confinement.cpu_quota},
                                    {"cgroup.procs", 0}})
    require(set_value(cgroup + std::string(file), std::to_string(value)), "set a limit");
}

}  // namespace mayfly::supervisor::machine
