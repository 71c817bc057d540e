#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include "backend/common/filter.hpp"
#include "backend/local/driver.hpp"
#include "backend/local/keeper.hpp"
#include "wire/confinement.hpp"

namespace mayfly::local {

/// The name and the host's paths of one sandbox. Sandboxes of the same spec differ only in these.
struct Instance {
  std::string name{};
  std::chrono::seconds lifetime{};
  std::string folder{};                ///< The sandbox's own folder, in which its runtime works.
  std::string supervisor_layer{};      ///< It holds only the supervisor's folder, ".mayfly".
  images::ImagePtr image{};            ///< Null if the driver uses no images.
  wire::Texts missing_mount_points{};  ///< See MountPoints::missing.
  std::string cgroup_path{};           ///< See Cgroups::path.
  wire::Texts cgroup_join_files{};     ///< See Cgroups::join_files.
  std::string checkpoint_folder{};     ///< If set, the sandbox is restored from this checkpoint.
};

/// The part that a sandbox has in a checkpoint. By default it has none.
struct CheckpointRole {
  bool becomes_one = false;
  std::string restored_from{};
  std::shared_ptr<const void> owner{};  ///< The lease holds this, so that the folder stays.
};

/// The driver of a runtime that is another program. Each of its sandboxes has a keeper of its own.
class ProgramDriver : public Driver {
 public:
  [[nodiscard]] Expected<std::unique_ptr<Lease>> launch(SharedResources& shared, Launch launch,
                                                        Gate::Turn turn,
                                                        const std::stop_token& stop) override;

  /// Says how much of the confinement the runtime leaves to the supervisor.
  [[nodiscard]] virtual wire::Confinement::Work supervisor_work() const {
    return wire::Confinement::filter_only;
  }
  /// Returns the limits of the sandbox's cgroup, with room for the runtime's own processes.
  [[nodiscard]] virtual CgroupLimits cgroup_limits(const SandboxSpec& spec) const {
    return cgroup_limits_of(spec);
  }
  [[nodiscard]] virtual ErrorStream error_stream() const { return ErrorStream::socket; }
  /// Adds what the runtime may leave behind outside the sandbox's folder and cgroups.
  virtual void add_leftovers(const std::string& /*name*/, wire::Leftovers& /*leftovers*/) const {}

  /// Starts the supervisor. It gets the keeper's streams, unless the driver replaces `streams`.
  /// The paths of the spec's scratch folders pass through no symbolic link of the image.
  [[nodiscard]] virtual Expected<void> start(const SandboxSpec& spec, const Instance& instance,
                                             Keeper& keeper, Streams& streams,
                                             const std::stop_token& stop) = 0;

  /// Does what the leftovers' commands would do, and returns whether that worked.
  [[nodiscard]] virtual bool remove(const std::string& /*name*/, const Cgroups& /*cgroups*/) {
    return true;
  }

 protected:
  [[nodiscard]] Expected<std::unique_ptr<Lease>> launch_as(CheckpointRole role,
                                                           SharedResources& shared, Launch launch,
                                                           const std::stop_token& stop);

 private:
  FilterCache filters_;
};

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
