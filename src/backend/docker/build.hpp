#pragma once

#include <functional>
#include <string>

#include "backend/docker/engine.hpp"

namespace mayfly::docker {

/// A build that needs no file but its Dockerfile.
struct Build {
  std::string dockerfile;
  std::string name;
  std::string network;
  Json labels;
};

/// Has the engine build an image, and returns its id. `on_output` gets each line that the build
/// prints. If the build itself fails, the error is "image_build_failed" with the engine's words.
[[nodiscard]] Expected<std::string> run_build(
    Engine& engine, const Build& build, const std::function<void(std::string_view)>& on_output,
    const std::stop_token& stop);

}  // namespace mayfly::docker
