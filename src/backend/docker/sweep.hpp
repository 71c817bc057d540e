#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/common/owner.hpp"
#include "backend/docker/engine.hpp"

namespace mayfly::docker {

/// Returns the "Labels" of a container in a list, or of an inspected one's "Config".
[[nodiscard]] Labels labels_of(const Json& holder);

/// Removes abandoned containers, and those whose name `is_orphan` accepts. Returns their names.
[[nodiscard]] Expected<std::vector<std::string>> sweep_containers(
    Engine& engine, const std::function<bool(const std::string& name)>& is_orphan = {});

/// Deletes what the API has at `path`, which a message calls `what`. Returns false if it is in use
/// or gone.
[[nodiscard]] Expected<bool> remove_if_unused(Engine& engine, const std::string& path,
                                              const std::string& what);

/// Removes the supervisor's volumes that no container uses. Returns their names.
[[nodiscard]] Expected<std::vector<std::string>> sweep_volumes(Engine& engine);

}  // namespace mayfly::docker
