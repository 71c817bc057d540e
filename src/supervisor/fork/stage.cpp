#include "supervisor/fork/stage.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>
#include <string>

#include "base/kernel_files.hpp"
#include "base/require.hpp"
#include "supervisor/mounts.hpp"
#include "supervisor/root.hpp"
#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

std::string id_range(wire::Number inside, wire::Number outside, wire::Number count) {
  return std::to_string(inside) + " " + std::to_string(outside) + " " + std::to_string(count) +
         "\n";
}

// Maps every id that this process has to itself. Each line of the file is a range: its first id
// here, its first id in the namespace above, and its length.
std::string identity_map(const std::string& file_name) {
  const std::string own_map = read_small_file("/proc/self/" + file_name);
  std::string map;
  char* next = const_cast<char*>(own_map.c_str());
  while (true) {
    std::array<wire::Number, 3> range{};
    for (wire::Number& number : range) number = std::strtoll(next, &next, 10);
    if (range[2] == 0) return map;
    map += id_range(range[0], range[0], range[2]);
  }
}

// Root keeps every id as it is. Any other user has only its own, which becomes the guest's.
void map_ids(pid_t child, const wire::StarterSettings& settings) {
  const std::string folder = "/proc/" + std::to_string(child) + "/";
  const char* const step = "map the ids of a user namespace";
  const bool is_root = geteuid() == 0;
  if (!is_root) require(write_small_file(folder + "setgroups", "deny"), step);
  const std::string users =
      is_root ? identity_map("uid_map") : id_range(settings.uid, geteuid(), 1);
  const std::string groups =
      is_root ? identity_map("gid_map") : id_range(settings.gid, getegid(), 1);
  require(write_small_file(folder + "uid_map", users), step);
  require(write_small_file(folder + "gid_map", groups), step);
}

void fork_into_user_namespace(const wire::StarterSettings& settings) {
  std::array<int, 2> ends{};
  require(pipe2(ends.data(), O_CLOEXEC) == 0, "make a pipe");
  const Fd read_end(ends[0]);
  Fd write_end(ends[1]);
  constexpr unsigned long flags = CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET;
  const auto child = static_cast<pid_t>(syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0));
  require(child >= 0, "make a user namespace");
  if (child != 0) {
    map_ids(child, settings);
    _exit(write_all(write_end.get(), "m") ? 0 : 1);
  }
  write_end.reset();
  char has_ids = 0;
  if (read(read_end.get(), &has_ids, 1) != 1) _exit(1);
}

void bind_read_only(const std::string& host_folder, const std::string& path) {
  must_mount(host_folder, "." + path, nullptr, MS_BIND);
  make_read_only("." + path);
}

// The working directory is a folder that the keeper removes.
void make_stage(const wire::StarterSettings& settings) {
  const char* const step = "make the starter's root";
  const std::string volume(wire::volume_path);
  must_mount("", "/", nullptr, MS_REC | MS_PRIVATE);
  require(mkdir("stage", 0700) == 0, step);
  must_mount("tmpfs", "stage", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755");
  require(chdir("stage") == 0, step);
  for (const std::string folder :
       {"/dev", "/proc", "/sys", volume.c_str(), stage_images, stage_new_root, stage_layer}) {
    require(mkdir(("." + folder).c_str(), 0755) == 0, step);
  }
  mount_devices();
  make_read_only("dev");
  // In a user namespace, the kernel mounts a new /proc only where another one is in full view.
  must_mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
  mount_sys();
  bind_read_only(settings.volume_folder, volume);
  bind_read_only(settings.images_folder, stage_images);
  make_read_only(".");
}

}  // namespace

void change_root() {
  const char* const step = "change the root";
  require(syscall(SYS_pivot_root, ".", ".") == 0, step);
  require(umount2(".", MNT_DETACH) == 0, step);
  require(chdir("/") == 0, step);
}

void fork_into_stage(const wire::StarterSettings& settings) {
  fork_into_user_namespace(settings);
  umask(022);
  // Every sandbox's /sys lists the interfaces of this network namespace, which has only loopback.
  bring_up_loopback();
  make_stage(settings);
  change_root();
}

}  // namespace mayfly::supervisor
