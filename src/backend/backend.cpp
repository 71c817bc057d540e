#include "backend/backend.hpp"

#include <utility>

#include "base/fail.hpp"

namespace mayfly {

SandboxSpec with_options(SandboxSpec spec, const LaunchOptions& options) {
  if (options.engine_loopback) spec.runtime.engine_loopback = true;
  spec.warnings.insert(spec.warnings.begin(), options.warnings.begin(), options.warnings.end());
  return spec;
}

Expected<std::unique_ptr<Lease>> Backend::launch_for(const Language& language,
                                                     const LaunchOptions& options,
                                                     const std::stop_token& stop) {
  auto spec = find_spec(language, stop);
  if (!spec) return failure(spec);
  return launch(with_options(std::move(*spec), options), options.lifetime, stop);
}

}  // namespace mayfly
