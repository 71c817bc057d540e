#pragma once

#include <memory>
#include <vector>

#include "container/blueprint.hpp"
#include "container/bound_path.hpp"
#include "container/images.hpp"

namespace mayfly::container {

using BoundPaths = std::vector<std::unique_ptr<BoundPath>>;

/// Decides which sandbox a container needs, and sets the blueprint's shape and plain folders. Its
/// tmpfs mounts, its volumes, its binds' targets and a missing working directory become writable.
[[nodiscard]] Expected<void> lay_out(Blueprint& blueprint, const BoundPaths& binds, Images& images,
                                     const PolicySpec& policy, service::Caller& caller);

}  // namespace mayfly::container
