#include <unistd.h>

#include "backend/bubblewrap/bubblewrap.hpp"
#include "backend/bubblewrap/command.hpp"

namespace mayfly::bubblewrap {
namespace {

constexpr const char* runtime_name = "bubblewrap";

class BubblewrapDriver : public local::Driver {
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
    const local::RootFolder root = local::root_folder_of(spec, instance);
    const char* bind = spec.mounts.read_only_root ? "--ro-bind" : "--bind";
    keeper.start({.argv = command(spec, instance, {bind, root.path, "/"}),
                  .joins = instance.cgroup_join_files,
                  .layers = root.overlay_layers});
    return {};
  }
};

}  // namespace

std::unique_ptr<local::Driver> make_driver() { return std::make_unique<BubblewrapDriver>(); }

}  // namespace mayfly::bubblewrap
