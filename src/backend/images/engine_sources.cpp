#include "backend/images/engine_sources.hpp"

#include "backend/containerd/containerd.hpp"
#include "backend/docker/image_source.hpp"

namespace mayfly::images {

Sources engine_sources(const RunnerOptions& options) {
  Sources sources;
  if (options.engine == EngineKind::containerd) {
    sources.push_back(containerd::make_image_source(options));
  }
  sources.push_back(docker::make_image_source(options));
  return sources;
}

}  // namespace mayfly::images
