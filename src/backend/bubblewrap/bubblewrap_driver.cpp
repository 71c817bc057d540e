#include <unistd.h>

#include "backend/bubblewrap/bubblewrap.hpp"
#include "backend/bubblewrap/command.hpp"
#include "backend/bubblewrap/split_root.hpp"

namespace mayfly::bubblewrap {
namespace {

constexpr const char* runtime_name = "bubblewrap";

class BubblewrapDriver : public local::ProgramDriver {
 public:
  Expected<std::string> check(const PolicySpec& policy, const std::stop_token& /*stop*/) override {
    const bool needs_root = !policy.filesystem.read_only || !policy.capabilities.empty();
    if (needs_root && geteuid() != 0) {
      return local::unsupported(runtime_name,
                                "a writable root or capabilities unless mayfly is root");
    }
    return find_bwrap(runtime_name);
  }

  [[nodiscard]] wire::Confinement::Work supervisor_work() const override {
    return work_after_bwrap();
  }

  [[nodiscard]] local::CgroupLimits cgroup_limits(const SandboxSpec& spec) const override {
    return local::cgroup_limits_of(spec, bwrap_tasks);
  }

  Expected<void> start(const SandboxSpec& spec, const local::Instance& instance,
                       local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    // Only root can mount an overlay.
    if (geteuid() != 0 && !instance.missing_mount_points.empty()) {
      const auto arguments = split_root(instance.image->root(), instance.missing_mount_points);
      if (!arguments) return failure(arguments);
      keeper.start(
          {.argv = command(spec, instance, *arguments), .joins = instance.cgroup_join_files});
      return {};
    }
    const local::RootFolder root = local::root_folder_of(spec, instance);
    const char* bind = local::needs_own_root(spec, instance) ? "--bind" : "--ro-bind";
    keeper.start({.argv = command(spec, instance, {bind, root.path, "/"}),
                  .joins = instance.cgroup_join_files,
                  .layers = root.overlay_layers});
    return {};
  }
};

}  // namespace

std::unique_ptr<local::Driver> make_driver() { return std::make_unique<BubblewrapDriver>(); }

}  // namespace mayfly::bubblewrap
