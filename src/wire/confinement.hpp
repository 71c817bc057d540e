#pragma once

#include <array>

#include "wire/messages.hpp"

/// What a supervisor does to itself, and what a sandbox looks like where no Docker makes it so.
/// Host and supervisor share the tables.
namespace mayfly::wire {

constexpr Number max_descriptors = 4096;

/// The first frame to a supervisor: what it does to itself before it says hello.
struct Confinement {
  /// How much the runtime has left undone. Each includes the one before.
  enum Work : Number {
    filter_only,
    user,  ///< It starts as root, and must become the guest's user.
    root,  ///< It has only the image's files, and must mount the rest in namespaces of its own.
  };
  Number work = filter_only;
  Number lifetime_seconds = 0;
  Texts env;
  std::string filter;  ///< A seccomp program; none where the kernel is not the host's.
  Number uid = 0;
  Number gid = 0;
  Number capabilities = 0;
  bool read_only = true;
  Number workspace_bytes = 0;
  Number tmp_bytes = 0;
  Number shm_bytes = 0;
  // A virtual machine's kernel enforces these.
  Number memory_bytes = 0;
  Number processes = 0;
  Number cpu_quota = 0;
  auto fields() {
    return std::tie(work, lifetime_seconds, env, filter, uid, gid, capabilities, read_only,
                    workspace_bytes, tmp_bytes, shm_bytes, memory_bytes, processes, cpu_quota);
  }
};

/// A CPU quota is so many microseconds in each period of this many.
constexpr Number cpu_period = 100'000;

/// A capped tmpfs.
struct Scratch {
  const char* path;
  Number bytes;
  bool guests_own;  ///< Otherwise it is root's, and anyone may write to it.
  bool executable;
};

inline std::array<Scratch, 4> scratch_folders(const Confinement& confinement) {
  return {{{"/workspace", confinement.workspace_bytes, true, true},
           {"/home/user", confinement.workspace_bytes, true, true},
           {"/tmp", confinement.tmp_bytes, false, true},
           {"/dev/shm", confinement.shm_bytes, false, false}}};
}

/// The options of the tmpfs itself, such as "size=4096".
inline Texts tmpfs_options(const Scratch& scratch, const Confinement& confinement) {
  const std::string size = "size=" + std::to_string(scratch.bytes);
  if (!scratch.guests_own) return {size, "mode=1777"};
  return {size, "mode=0755", "uid=" + std::to_string(confinement.uid),
          "gid=" + std::to_string(confinement.gid)};
}

/// What tells of the host, and what steers its kernel. Docker hides no more.
inline constexpr std::array masked_paths{"/proc/acpi",
                                         "/proc/asound",
                                         "/proc/interrupts",
                                         "/proc/kcore",
                                         "/proc/keys",
                                         "/proc/latency_stats",
                                         "/proc/sched_debug",
                                         "/proc/scsi",
                                         "/proc/timer_list",
                                         "/proc/timer_stats",
                                         "/sys/devices/virtual/powercap",
                                         "/sys/firmware"};
inline constexpr std::array read_only_paths{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys",
                                            "/proc/sysrq-trigger"};

/// Where a supervisor whose work is `root` finds the image's files.
constexpr const char* image_folder = "/root";
/// In a virtual machine's first file system: kernel modules named 0, 1 and so on.
constexpr const char* modules_folder = "/modules";

/// What a virtual machine prints on its console if it ends after a kill for memory.
constexpr const char* out_of_memory_line = "mayfly: the sandbox ran out of memory";

}  // namespace mayfly::wire
