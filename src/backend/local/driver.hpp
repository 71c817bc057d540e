#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <vector>

#include "backend/images/store.hpp"
#include "backend/local/cgroup.hpp"
#include "backend/local/keeper.hpp"
#include "base/fail.hpp"
#include "plan/sandbox_spec.hpp"
#include "wire/confinement.hpp"

namespace mayfly::local {

/// The name and the host's paths of one sandbox. Sandboxes of the same spec differ only in these.
struct Instance {
  std::string name{};
  std::chrono::seconds lifetime{};
  std::string folder{};                ///< The sandbox's own folder, in which its runtime works.
  std::string supervisor_layer{};      ///< A folder that holds only the supervisor's, as ".mayfly".
  images::ImagePtr image{};            ///< Null if the driver uses no images.
  wire::Texts missing_mount_points{};  ///< See MountPoints::missing.
  std::string cgroup_path{};           ///< See Cgroups::path.
  wire::Texts cgroup_join_files{};     ///< See Cgroups::join_files.
};

/// What differs between the runtimes that mayfly starts without Docker. Thread-safe.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Describes what would run the sandboxes, for example by a program's path. Fails with
  /// "runtime_missing" if the host lacks that, and with "policy_unsupported" if the runtime cannot
  /// give the policy what it asks for.
  [[nodiscard]] virtual Expected<std::string> check(const PolicySpec& policy,
                                                    const std::stop_token& stop) = 0;
  /// Fails if the host can no longer start a sandbox. It is called often.
  [[nodiscard]] virtual Expected<void> ping() { return {}; }
  /// Whether the host is known to have the daemon that the driver needs.
  [[nodiscard]] virtual bool has_found_engine() const { return false; }
  [[nodiscard]] virtual bool uses_images() const { return true; }

  /// Says how much of the confinement the runtime leaves to the supervisor.
  [[nodiscard]] virtual wire::Confinement::Work supervisor_work() const {
    return wire::Confinement::filter_only;
  }
  /// Returns the limits of the sandbox's cgroup, with room for the runtime's own processes.
  [[nodiscard]] virtual CgroupLimits cgroup_limits(const SandboxSpec& spec) const {
    return cgroup_limits_of(spec);
  }
  /// Adds what the runtime may leave behind outside the sandbox's folder and cgroups.
  virtual void add_leftovers(const std::string& /*name*/, wire::Leftovers& /*leftovers*/) const {}

  /// Starts the supervisor. It gets the keeper's streams, unless the driver replaces `streams`.
  /// The paths of the spec's scratch folders pass through no symbolic link of the image.
  [[nodiscard]] virtual Expected<void> start(const SandboxSpec& spec, const Instance& instance,
                                             Keeper& keeper, Streams& streams,
                                             const std::stop_token& stop) = 0;

  /// These two are for a runtime that keeps records of its own. `remove` does what the leftovers'
  /// commands would do, and returns whether that worked. `sweep` removes abandoned records, and
  /// returns their names.
  [[nodiscard]] virtual bool remove(const std::string& /*name*/, const Cgroups& /*cgroups*/) {
    return true;
  }
  [[nodiscard]] virtual Expected<std::vector<std::string>> sweep() { return {}; }
};

/// Returns the path of a program that a runtime needs, or fails with "runtime_missing". `package`
/// is the Debian package that has the program.
[[nodiscard]] Expected<std::string> require_program(const std::string& runtime,
                                                    const std::string& program,
                                                    const std::string& package);
/// Fails with "runtime_missing" unless mayfly runs as root. `who` is the subject of the message.
[[nodiscard]] Expected<void> require_root(const std::string& who);

/// Returns the error "policy_unsupported", which says that the runtime cannot give `what`.
[[nodiscard]] Failure unsupported(const std::string& runtime, const std::string& what);

/// Whether the guest or the runtime writes to the root, which therefore cannot be the shared image.
[[nodiscard]] bool needs_own_root(const SandboxSpec& spec, const Instance& instance);

/// The root to give a runtime: the image itself, or an overlay if the sandbox needs its own.
struct RootFolder {
  std::string path;
  wire::Texts
      overlay_layers{};  ///< The layers of the overlay that the keeper must mount at `path`.
};
[[nodiscard]] RootFolder root_folder_of(const SandboxSpec& spec, const Instance& instance);

}  // namespace mayfly::local
