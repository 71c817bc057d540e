#include "backend/oci/oci_driver.hpp"

#include <fmt/core.h>

#include <functional>
#include <optional>
#include <utility>

#include "backend/local/templates.hpp"
#include "backend/oci/checkpoint.hpp"
#include "backend/oci/spec.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::oci {
namespace {

class OciDriver : public local::ProgramDriver {
 public:
  explicit OciDriver(std::string runtime)
      : runtime_(std::move(runtime)), traits_(traits_of(runtime_)) {}

  Expected<std::string> check(const PolicySpec& /*policy*/,
                              const std::stop_token& /*stop*/) override {
    if (!traits_.is_gvisor() && !traits_.shares_kernel()) {
      return fail("runtime_missing",
                  fmt::format("--engine oci cannot start the runtime {}", runtime_),
                  "Use runc or runsc, or an engine that has it registered.");
    }
    const auto is_root = local::require_root("--engine oci");
    if (!is_root) return failure(is_root);
    return find_runtime();
  }

  [[nodiscard]] bool can_restore() const override { return traits_.is_gvisor(); }

  Expected<std::unique_ptr<Lease>> launch(local::SharedResources& shared, local::Launch launch,
                                          Gate::Turn turn, const std::stop_token& stop) override {
    if (!launch.spec.commands.is_restored) return launch_as({}, shared, std::move(launch), stop);
    // Callers that wait for a checkpoint must not keep other languages from launching.
    turn.reset();
    const auto get_maker = [&] {
      return std::bind_front(&OciDriver::make_checkpoint, this, std::ref(shared), launch);
    };
    const auto checkpoint = checkpoints_->take(launch.spec, get_maker, stop);
    if (!checkpoint) return failure(checkpoint);
    turn = shared.launches.enter(stop);
    if (!turn) return cancelled();
    return launch_as({.restored_from = (*checkpoint)->folder(), .owner = *checkpoint}, shared,
                     std::move(launch), stop);
  }

  void shut_down() override { checkpoints_.reset(); }

  Expected<std::vector<std::string>> sweep() override {
    checkpoints_->drop_spent();
    return {};
  }

  void add_leftovers(const std::string& name, wire::Leftovers& leftovers) const override {
    // gVisor puts its control socket here if the folder's path is too long for a socket.
    if (traits_.is_gvisor()) leftovers.files.push_back(fmt::format("/var/run/runsc-{}.sock", name));
  }

  Expected<void> start(const SandboxSpec& spec, const local::Instance& instance,
                       local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    const auto program = find_runtime();
    if (!program) return failure(program);
    const local::RootFolder root = local::root_folder_of(spec, instance);
    auto written = create_file(instance.folder + "/config.json",
                               dump(runtime_spec(spec, instance, root.path)));
    if (!written) return written;

    wire::Texts argv{*program, "--root", instance.folder};
    if (traits_.is_gvisor()) argv.emplace_back("--network=none");
    if (instance.checkpoint_folder.empty()) {
      argv.emplace_back("run");
    } else {
      argv.insert(argv.end(), {"restore", "--image-path", instance.checkpoint_folder});
    }
    // With --detach, the runtime hands its streams to the sandbox and exits.
    argv.insert(argv.end(), {"--detach", "--bundle", instance.folder, instance.name});
    // The runtime joins no cgroup. It moves the sandbox there, and is itself free of the limits.
    keeper.start({.argv = argv, .layers = root.overlay_layers});
    return {};
  }

 private:
  Expected<std::shared_ptr<Checkpoint>> make_checkpoint(local::SharedResources& shared,
                                                        local::Launch launch,
                                                        const std::stop_token& stop) {
    const auto program = find_runtime();
    if (!program) return failure(program);
    const auto sandbox = launch_as({.becomes_one = true}, shared, std::move(launch), stop);
    if (!sandbox) return failure(sandbox);
    return Checkpoint::save(**sandbox, *program, shared.programs, stop);
  }

  // The program and its package both have the runtime's name.
  [[nodiscard]] Expected<std::string> find_runtime() const {
    return local::require_program(runtime_, runtime_, runtime_);
  }

  const std::string runtime_;
  const RuntimeTraits traits_;
  std::optional<local::Templates<Checkpoint>> checkpoints_{std::in_place};
};

}  // namespace

std::unique_ptr<local::Driver> make_driver(const std::string& runtime) {
  return std::make_unique<OciDriver>(runtime);
}

}  // namespace mayfly::oci
