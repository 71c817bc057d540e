#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "backend/docker/engine.hpp"

namespace mayfly::docker {

/// The labels by which a container of this process is swept once nobody can own it.
[[nodiscard]] Json owner_labels(std::chrono::seconds lifetime);

/// Whether labels are ours, and have expired or name an owner that is gone.
[[nodiscard]] bool is_abandoned(const Json& labels);

/// Removes abandoned containers, and those whose name `disowned` accepts. Returns their names.
[[nodiscard]] Expected<std::vector<std::string>> sweep_containers(
    Engine& engine, const std::function<bool(const std::string& name)>& disowned = {});

/// Removes the supervisor's volumes that no container uses. Returns their names.
[[nodiscard]] Expected<std::vector<std::string>> sweep_volumes(Engine& engine);

}  // namespace mayfly::docker
