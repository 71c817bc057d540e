#include "backend/oci/oci_driver.hpp"

#include <fmt/core.h>

#include <utility>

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
    // With --detach, the runtime hands its streams to the sandbox and exits.
    argv.insert(argv.end(), {"run", "--detach", "--bundle", instance.folder, instance.name});
    // The runtime joins no cgroup. It moves the sandbox there, and is itself free of the limits.
    keeper.start({.argv = argv, .layers = root.overlay_layers});
    return {};
  }

 private:
  // The program and its package both have the runtime's name.
  [[nodiscard]] Expected<std::string> find_runtime() const {
    return local::require_program(runtime_, runtime_, runtime_);
  }

  const std::string runtime_;
  const RuntimeTraits traits_;
};

}  // namespace

std::unique_ptr<local::Driver> make_driver(const std::string& runtime) {
  return std::make_unique<OciDriver>(runtime);
}

}  // namespace mayfly::oci
