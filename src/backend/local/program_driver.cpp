#include "backend/local/program_driver.hpp"

#include <utility>

#include "backend/common/confinement.hpp"
#include "backend/local/local_lease.hpp"
#include "base/crypto.hpp"
#include "base/log.hpp"

namespace mayfly::local {
namespace {

// The keeper exists before the sandbox's cgroup or its runtime, so neither can be left behind.
class ProgramLease : public LocalLease {
 public:
  ProgramLease(ProgramDriver& driver, SharedResources& shared, Launch launch, CheckpointRole role)
      : LocalLease("mayfly-" + random_hex(8), *shared.cgroups, std::move(launch)),
        driver_(driver),
        shared_(shared),
        role_(std::move(role)) {}
  ProgramLease(const ProgramLease&) = delete;
  ProgramLease& operator=(const ProgramLease&) = delete;

  ~ProgramLease() override {
    if (!keeper_) return;
    // The job holds the image, so that its files stay until the sandbox is gone.
    shared_.remover.add(
        [&driver = driver_, &shared = shared_, keeper = keeper_, image = image(), name = id()] {
          const bool records_are_gone = driver.remove(name, *shared.cgroups);
          if (records_are_gone) keeper->skip_commands();
          const bool is_gone = keeper->finish();
          if (!is_gone) log::info(name + " is left to the next sweep");
        });
  }

  // `filter` is the spec's seccomp program.
  Expected<void> start(std::string filter, const std::stop_token& stop) {
    auto placed = place(std::move(filter));
    if (!placed) return failure(placed);
    placed->confinement.work = driver_.supervisor_work();

    const Cgroups& cgroups = *shared_.cgroups;
    wire::Leftovers leftovers;
    leftovers.lifetime_seconds = lifetime().count();
    leftovers.cgroups = cgroups.all_folders(id());
    driver_.add_leftovers(id(), leftovers);
    auto keeper = Keeper::spawn_in_new_folder(shared_.programs, id(), leftovers, streams(),
                                              driver_.error_stream());
    if (!keeper) return failure(keeper);
    keeper_ = std::move(*keeper);

    auto created = cgroups.create(id(), driver_.cgroup_limits(spec()));
    if (!created) return created;
    SandboxSpec placed_spec = spec();
    placed_spec.mounts = placed->points.mounts;
    const Instance instance{.name = id(),
                            .lifetime = lifetime(),
                            .folder = keeper_->folder(),
                            .supervisor_layer = shared_.programs.path + "/layer",
                            .image = image(),
                            .missing_mount_points = placed->points.missing,
                            .cgroup_path = cgroups.path(id()),
                            .cgroup_join_files = cgroups.join_files(id()),
                            .checkpoint_folder = role_.restored_from};
    auto started = driver_.start(placed_spec, instance, *keeper_, streams(), stop);
    if (!started) return started;
    placed->confinement.awaits_restore = role_.becomes_one;
    wire::Texts frames{wire::encode(std::move(placed->confinement))};
    if (role_.becomes_one) frames.push_back(wire::encode(interpreter_spawn(spec().commands)));
    send_first_frames(*this, frames);
    return {};
  }

 private:
  ProgramDriver& driver_;
  SharedResources& shared_;
  const CheckpointRole role_;
  std::shared_ptr<Keeper> keeper_;
};

}  // namespace

Expected<std::unique_ptr<Lease>> ProgramDriver::launch(SharedResources& shared, Launch launch,
                                                       Gate::Turn /*turn*/,
                                                       const std::stop_token& stop) {
  return launch_as({}, shared, std::move(launch), stop);
}

Expected<std::unique_ptr<Lease>> ProgramDriver::launch_as(CheckpointRole role,
                                                          SharedResources& shared, Launch launch,
                                                          const std::stop_token& stop) {
  auto filter = filters_.filter_for(launch.spec);
  if (!filter) return failure(filter);
  auto lease = std::make_unique<ProgramLease>(*this, shared, std::move(launch), std::move(role));
  const auto started = lease->start(std::move(*filter), stop);
  if (!started) return failure(started);
  return lease;
}

bool needs_own_root(const SandboxSpec& spec, const Instance& instance) {
  return !spec.mounts.read_only_root || !instance.missing_mount_points.empty();
}

RootFolder root_folder_of(const SandboxSpec& spec, const Instance& instance) {
  if (!needs_own_root(spec, instance)) return {.path = instance.image->root()};
  return {.path = instance.folder + "/root", .overlay_layers = {instance.image->root()}};
}

}  // namespace mayfly::local
