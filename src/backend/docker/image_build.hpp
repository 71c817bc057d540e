#pragma once

#include <functional>
#include <string>

#include "backend/docker/engine.hpp"
#include "policy/spec.hpp"

namespace mayfly::docker {

struct ImageRecipe {
  std::vector<std::string> bases;  ///< The first that is present is used, or else one is pulled.
  std::string index_url;           ///< Empty for pip's own.
  std::string network;             ///< Empty for the engine's default.
};

/// Builds a Python language's image, with its packages, under its first name. It replaces no image
/// that it did not build. Returns the image's id.
[[nodiscard]] Expected<std::string> build_image(
    Engine& engine, const Language& language, const ImageRecipe& recipe,
    const std::function<void(std::string_view)>& on_progress, const std::stop_token& stop);

}  // namespace mayfly::docker
