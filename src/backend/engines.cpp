#include "backend/engines.hpp"

#include "backend/bubblewrap/bubblewrap.hpp"
#include "backend/containerd/containerd.hpp"
#include "backend/docker/docker_backend.hpp"
#include "backend/docker/image_source.hpp"
#include "backend/fallback.hpp"
#include "backend/firejail/firejail_driver.hpp"
#include "backend/local/local_backend.hpp"
#include "backend/oci/oci_driver.hpp"
#include "backend/qemu/qemu_driver.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly {
namespace {

std::unique_ptr<local::Driver> driver_for(const std::string& runtime,
                                          const RunnerOptions& options) {
  if (runtime == "bubblewrap") return bubblewrap::make_driver();
  if (runtime == "wasm") return bubblewrap::make_wasm_driver();
  if (runtime == "firejail") return firejail::make_driver();
  if (!traits_of(runtime).needs_engine()) return qemu::make_driver(runtime);
  return options.engine == EngineKind::containerd ? containerd::make_driver(runtime, options)
                                                  : oci::make_driver(runtime);
}

}  // namespace

std::unique_ptr<Backend> make_backend(const PolicySpec& policy, const RunnerOptions& options) {
  const auto is_dockers = [&](const std::string& runtime) {
    return options.engine == EngineKind::docker && traits_of(runtime).needs_engine();
  };
  std::vector<Choice> choices;
  for (const std::string& runtime : policy.runtimes) {
    // One Docker backend chooses among its own.
    if (choices.empty() || !is_dockers(runtime) || !is_dockers(choices.back().runtimes.back()))
      choices.emplace_back();
    choices.back().runtimes.push_back(runtime);
  }
  PolicySpec narrowed = policy;
  for (auto& [runtimes, backend] : choices) {
    narrowed.runtimes = runtimes;
    backend = is_dockers(runtimes.front())
                  ? docker::make_backend(narrowed, options)
                  : local::make_backend(narrowed, driver_for(runtimes.front(), options),
                                        image_sources(options), options);
  }
  return first_available(std::move(choices));
}

images::Sources image_sources(const RunnerOptions& options) {
  images::Sources sources;
  if (options.engine == EngineKind::containerd)
    sources.push_back(containerd::make_image_source(options));
  sources.push_back(docker::make_image_source(options));
  return sources;
}

}  // namespace mayfly
