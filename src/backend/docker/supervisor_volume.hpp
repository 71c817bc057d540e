#pragma once

#include <string>

#include "backend/docker/engine.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly::docker {

/// The name of the volume that holds this build's supervisor; it has the content's hash.
[[nodiscard]] const std::string& supervisor_volume();

/// Fills the volume unless it has its marker. `container` is a created container that mounts it,
/// which also keeps it from being pruned. Safe against other processes, and against their death.
[[nodiscard]] Expected<void> ensure_supervisor(Engine& engine, const std::string& container,
                                               const Image& image, const std::stop_token& stop);

}  // namespace mayfly::docker
