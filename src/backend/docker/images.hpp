#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend/docker/engine.hpp"

namespace mayfly::docker {

struct Image {
  std::string name;
  std::string id;
  std::vector<std::string> volumes;
};

/// The first of the images that the engine has.
[[nodiscard]] Expected<std::optional<Image>> find_image(Engine& engine,
                                                        const std::vector<std::string>& names,
                                                        const std::stop_token& stop);

/// Pulls the first of the images, with no credentials. Fails with "image_missing".
[[nodiscard]] Expected<Image> pull_image(Engine& engine, const std::vector<std::string>& names,
                                         const std::function<void(std::string_view)>& on_progress,
                                         const std::stop_token& stop);

/// How a user gets one of the images.
[[nodiscard]] std::string how_to_get_image(const std::vector<std::string>& names);

}  // namespace mayfly::docker
