#include "backend/backend.hpp"

namespace mayfly {

SandboxSpec with_options(SandboxSpec spec, const LaunchOptions& options) {
  if (options.engine_loopback) spec.runtime.engine_loopback = true;
  spec.warnings.insert(spec.warnings.begin(), options.warnings.begin(), options.warnings.end());
  return spec;
}

}  // namespace mayfly
