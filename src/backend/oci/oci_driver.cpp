#include "backend/oci/oci_driver.hpp"

#include <fmt/core.h>

#include "backend/oci/spec.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::oci {
namespace {

class OciDriver : public local::Driver {
 public:
  explicit OciDriver(std::string runtime) : runtime_(std::move(runtime)) {}

  Expected<std::string> check(const PolicySpec& /*policy*/,
                              const std::stop_token& /*stop*/) override {
    if (!traits_of(runtime_).is_gvisor() && !traits_of(runtime_).shares_kernel()) {
      return fail("runtime_missing",
                  fmt::format("--engine oci cannot start the runtime {}", runtime_),
                  "Use runc or runsc, or an engine that has it registered.");
    }
    return local::need_root("--engine oci").and_then([&] { return program(); });
  }

  void prepare(local::Plan& plan, wire::Leftovers& leftovers) const override {
    // Where gVisor puts its control socket if the folder's path is too long for one.
    if (traits_of(runtime_).is_gvisor())
      leftovers.files.push_back(fmt::format("/var/run/runsc-{}.sock", plan.name));
  }

  Expected<void> start(const local::Plan& plan, local::Keeper& keeper, local::Streams& /*streams*/,
                       const std::stop_token& /*stop*/) override {
    const auto path = program();
    if (!path) return failure(path);
    local::Rooted order = local::rooted(plan);
    // The runtime moves the sandbox into the cgroup, and is itself not held by its limits.
    order.start.joins.clear();
    wire::Texts& argv = order.start.argv = {*path, "--root", plan.folder};
    if (traits_of(runtime_).is_gvisor()) argv.emplace_back("--network=none");
    // Detached, it hands its streams to the sandbox and is gone.
    argv.insert(argv.end(), {"run", "--detach", "--bundle", plan.folder, plan.name});
    return create_file(plan.folder + "/config.json", dump(runtime_spec(plan, order.root))).map([&] {
      keeper.start(order.start);
    });
  }

 private:
  [[nodiscard]] Expected<std::string> program() const {
    return local::need_program(runtime_, runtime_, runtime_);
  }

  const std::string runtime_;
};

}  // namespace

std::unique_ptr<local::Driver> make_driver(const std::string& runtime) {
  return std::make_unique<OciDriver>(runtime);
}

}  // namespace mayfly::oci
