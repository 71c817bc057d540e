#pragma once

#include <string>

#include "backend/docker/engine.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly::docker {

/// Returns the name of the volume that holds this build's supervisor. The name has a hash of the
/// contents, so different builds never share a volume.
[[nodiscard]] const std::string& supervisor_volume();

/// Fills the volume unless that is done. `container` is a created container that mounts it,
/// which also keeps it from being pruned. Other processes may do the same at once, or die while
/// they do.
[[nodiscard]] Expected<void> ensure_supervisor(Engine& engine, const std::string& container,
                                               const Image& image, const std::stop_token& stop);

}  // namespace mayfly::docker
