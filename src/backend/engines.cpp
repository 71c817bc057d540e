#include "backend/engines.hpp"

#include <utility>

#include "backend/bubblewrap/bubblewrap.hpp"
#include "backend/common/fallback.hpp"
#include "backend/containerd/containerd.hpp"
#include "backend/docker/docker_backend.hpp"
#include "backend/firejail/firejail_driver.hpp"
#include "backend/fork/fork_driver.hpp"
#include "backend/images/engine_sources.hpp"
#include "backend/local/local_backend.hpp"
#include "backend/microvm/firecracker_driver.hpp"
#include "backend/microvm/qemu_driver.hpp"
#include "backend/oci/oci_driver.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly {
namespace {

bool runs_on_docker(const std::string& runtime, const RunnerOptions& options) {
  return options.engine == EngineKind::docker && traits_of(runtime).needs_engine();
}

std::unique_ptr<local::Driver> make_driver(const PolicySpec& policy, const RunnerOptions& options) {
  const std::string& runtime = policy.runtimes.front();
  switch (traits_of(runtime).launcher) {
    case Launcher::bubblewrap:
      return bubblewrap::make_driver();
    case Launcher::wasmer:
      return bubblewrap::make_wasm_driver();
    case Launcher::firejail:
      return firejail::make_driver();
    case Launcher::fork:
      return forking::make_driver(policy);
    case Launcher::qemu:
      return microvm::make_qemu_driver(runtime);
    case Launcher::firecracker:
      return microvm::make_firecracker_driver();
    case Launcher::engine:
      break;
  }
  if (options.engine == EngineKind::containerd) return containerd::make_driver(runtime, options);
  return oci::make_driver(runtime);
}

// Each runtime gets a backend of its own, except that neighbours on Docker share one, which
// chooses among them.
std::vector<Choice> group_runtimes(const PolicySpec& policy, const RunnerOptions& options) {
  std::vector<Choice> choices;
  bool previous_is_on_docker = false;
  for (const std::string& runtime : policy.runtimes) {
    const bool is_on_docker = runs_on_docker(runtime, options);
    if (!is_on_docker || !previous_is_on_docker) choices.emplace_back();
    choices.back().runtimes.push_back(runtime);
    previous_is_on_docker = is_on_docker;
  }
  return choices;
}

}  // namespace

std::unique_ptr<Backend> make_backend(const PolicySpec& policy, const RunnerOptions& options) {
  std::vector<Choice> choices = group_runtimes(policy, options);
  for (Choice& choice : choices) {
    PolicySpec narrowed = policy;
    narrowed.runtimes = choice.runtimes;
    const std::string& runtime = choice.runtimes.front();
    if (runs_on_docker(runtime, options)) {
      choice.backend = docker::make_backend(narrowed, options);
    } else {
      choice.backend = local::make_backend(narrowed, make_driver(narrowed, options),
                                           images::engine_sources(options), options);
    }
  }
  return first_available(std::move(choices));
}

}  // namespace mayfly
