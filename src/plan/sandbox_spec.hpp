#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "plan/commands.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// The runtime that starts a sandbox, and how the host needs it to be started.
struct Runtime {
  std::string name;          ///< The name that the policy and a result use.
  std::string engine_entry;  ///< The name under which the engine has it registered.
  RuntimeTraits traits{};
  /// Whether the engine must set up loopback and its name, which makes the start slower.
  bool engine_loopback = false;
  /// Whether the engine refuses no-new-privileges. The supervisor then sets that bit alone.
  bool omit_no_new_privileges = false;
  bool disable_selinux_label = false;
  /// Whether the host can lose the report that the kernel killed a sandbox for memory.
  bool loses_memory_kills = false;

  bool operator==(const Runtime&) const = default;
};

/// A root filesystem. Only the name is set until a backend has looked the image up.
struct Image {
  std::string name;
  std::string id{};
  std::vector<std::string> volumes{};  ///< The paths that the image declares as VOLUME.
  std::vector<std::string> env{};      ///< Each entry is NAME=value.

  bool operator==(const Image&) const = default;
};

/// Who the guest runs as.
struct GuestUser {
  std::uint32_t uid = nobody_id;
  std::uint32_t gid = nobody_id;
  std::vector<std::string> capabilities{};  ///< Each name is in upper case, without "CAP_".

  bool operator==(const GuestUser&) const = default;
};

/// The limits that need a cgroup. A host may lack any of them, and a policy may waive any.
enum class Limit { memory, swap, cpus, processes };
inline constexpr std::array all_limits{Limit::memory, Limit::swap, Limit::cpus, Limit::processes};

/// Returns the limit's name in a policy's `waive` list.
[[nodiscard]] std::string_view name_of(Limit limit);

/// This is the size of the main thread's stack on most Linux systems.
constexpr Bytes usual_stack{8 * mib};

struct EnforcedLimits {
  Bytes memory{};
  std::int64_t nano_cpus = 0;  ///< The policy's value, or all of the host's cores if that is less.
  std::int64_t processes = 0;
  std::set<Limit> waived{};      ///< The limits that the policy allows a host to lack.
  std::set<Limit> unenforced{};  ///< The waived limits that this host does lack.
  Bytes stack = usual_stack;

  [[nodiscard]] bool enforces(Limit limit) const { return !unenforced.contains(limit); }
  bool operator==(const EnforcedLimits&) const = default;
};

constexpr const char* workspace_folder = "/workspace";
constexpr const char* home_folder = "/home/user";
constexpr const char* tmp_folder = "/tmp";
constexpr const char* shm_folder = "/dev/shm";

/// A writable tmpfs of limited size.
struct ScratchFolder {
  std::string path;
  Bytes size{};
  bool owned_by_guest = false;  ///< If false, root owns the folder and anyone may write to it.
  bool executable = true;

  auto operator<=>(const ScratchFolder&) const = default;
};

struct Mounts {
  bool read_only_root = true;
  std::vector<ScratchFolder> scratch{};

  /// Returns the size of the scratch folder at the path, or zero if there is none.
  [[nodiscard]] Bytes size_of(std::string_view path) const;
  /// Returns the scratch folders in an order that has each one after those that it is inside.
  [[nodiscard]] std::vector<ScratchFolder> in_mount_order() const;
  bool operator==(const Mounts&) const = default;
};

/// Everything that decides what a sandbox is: one language of a policy, fitted to one host.
///
/// `resolve` makes a spec, a backend translates it, and `verify_sandbox` holds the started sandbox
/// against it. It is a plain value that refers to no policy. Equal specs give interchangeable
/// sandboxes. A lease's spec never changes; to get a different sandbox, change a copy and launch
/// that.
struct SandboxSpec {
  Runtime runtime{};
  Image image{};
  GuestUser user{};
  EnforcedLimits limits{};
  Mounts mounts{};
  Environment env{};  ///< The variables that are set over those of the image.
  Commands commands{};
  /// Where the spec falls short of the policy's first choice. Every result repeats these.
  std::vector<std::string> warnings{};

  bool operator==(const SandboxSpec&) const = default;
};

/// Returns the user's capabilities as the kernel's bit mask.
[[nodiscard]] std::uint64_t capability_mask(const GuestUser& user);

/// Returns how many tasks the sandbox may have on the host.
///
/// gVisor's own threads count there, and reaching the limit would kill the sandbox. So gVisor gets
/// room to spare, and its guest is held by RLIMIT_NPROC, which gives a clean EAGAIN. Other runtimes
/// cannot use RLIMIT_NPROC, because it would count across sandboxes.
[[nodiscard]] std::int64_t host_task_limit(const SandboxSpec& spec);

}  // namespace mayfly
