#pragma once

#include <array>
#include <string_view>

#include "wire/messages.hpp"

/// How a supervisor confines itself, and the mounts that a sandbox gets when Docker does not set
/// them up. The host and the supervisor both use these tables.
namespace mayfly::wire {

constexpr Number max_descriptors = 4096;

/// A writable folder of the sandbox, mounted as a tmpfs with a size limit.
struct Scratch {
  std::string path;
  Number bytes = 0;
  bool owned_by_guest = false;  ///< If false, root owns the folder and anyone may write to it.
  bool executable = false;
  auto fields() { return std::tie(path, bytes, owned_by_guest, executable); }
};

inline void put(std::string& out, const std::vector<Scratch>& folders) {
  Texts encoded;
  for (const Scratch& folder : folders) encoded.push_back(encode(folder));
  put(out, encoded);
}

[[nodiscard]] inline bool take(std::string_view& in, std::vector<Scratch>& folders) {
  Texts encoded;
  if (!take(in, encoded)) return false;
  for (const std::string& bytes : encoded) {
    const auto folder = decode<Scratch>(bytes);
    if (!folder) return false;
    folders.push_back(*folder);
  }
  return true;
}

/// The first frame that the host sends. The supervisor applies it before it sends its hello.
struct Confinement {
  /// How much set-up the runtime leaves to the supervisor. Each level includes the one before.
  enum Work : Number {
    filter_only,  ///< The supervisor sets only its environment, resource limits and filter.
    user,         ///< It also starts as root, and must become the guest's user.
    root,         ///< It also makes its own namespaces, and every mount but the image.
  };
  Number work = filter_only;
  Number lifetime_seconds = 0;
  Texts env;
  std::string filter;  ///< A seccomp program. It is empty if the kernel is not the host's.
  Number uid = 0;
  Number gid = 0;
  Number capabilities = 0;
  bool read_only = true;
  /// Each folder comes after those that it is inside. If the supervisor is to mount them, their
  /// paths have no symbolic link.
  std::vector<Scratch> scratch;
  bool lacks_mount_points = false;  ///< Whether the image lacks the folder for one of those mounts.
  Number stack_bytes = 0;           ///< The size of each program's main stack.
  // In a virtual machine, the supervisor has the machine's kernel enforce these three limits.
  Number memory_bytes = 0;
  Number processes = 0;
  Number cpu_quota = 0;
  /// In a user namespace that was made without root, the kernel lets no process drop its groups.
  bool keeps_groups = false;
  /// The sandbox is to become a checkpoint; see supervisor/checkpoint.hpp.
  bool awaits_restore = false;
  auto fields() {
    return std::tie(work, lifetime_seconds, env, filter, uid, gid, capabilities, read_only, scratch,
                    lacks_mount_points, stack_bytes, memory_bytes, processes, cpu_quota,
                    keeps_groups, awaits_restore);
  }
};

/// The length of a CPU period in microseconds. A CPU quota is a number of microseconds per period.
constexpr Number cpu_period = 100'000;

/// These paths reveal details of the host, and are hidden. Docker hides no others.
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
/// These paths control the kernel, and are mounted read-only.
inline constexpr std::array read_only_paths{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys",
                                            "/proc/sysrq-trigger"};

/// A supervisor whose work is `root` finds the image's files in this folder.
constexpr const char* image_folder = "/root";
/// This folder of a virtual machine's initramfs holds kernel modules named 0, 1 and so on.
constexpr const char* modules_folder = "/modules";

/// A virtual machine's supervisor is started with one of these words, which says what carries the
/// frames: a virtio-serial port, or a vsock connection that it makes to the host's `vsock_port`.
constexpr std::string_view serial_link = "serial";
constexpr std::string_view vsock_link = "vsock";
constexpr unsigned vsock_port = 52;

/// A virtual machine prints this line on its console if it ends after an OOM kill.
constexpr const char* out_of_memory_line = "mayfly: the sandbox ran out of memory";

}  // namespace mayfly::wire
