#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend/docker/engine.hpp"
#include "plan/image_info.hpp"
#include "plan/sandbox_spec.hpp"
#include "policy/spec.hpp"

namespace mayfly::docker {

/// Returns the first of the images that the engine has, if any. Fails with "bad_image" if that one
/// is for another platform.
[[nodiscard]] Expected<std::optional<Image>> find_image(Engine& engine,
                                                        const std::vector<std::string>& names,
                                                        const std::stop_token& stop);

/// Describes the image, if the engine has it. Fails with "bad_image" if it is for another platform.
[[nodiscard]] Expected<std::optional<ImageInfo>> inspect_image(Engine& engine,
                                                               const std::string& name,
                                                               const std::stop_token& stop);

/// Lists the images that have a name, without the copies that mayfly compiled.
[[nodiscard]] Expected<std::vector<ImageInfo>> list_named_images(Engine& engine,
                                                                 const std::stop_token& stop);

/// Pulls the first of the images that may be pulled, with no credentials. Fails with
/// "image_missing".
[[nodiscard]] Expected<Image> pull_image(Engine& engine, const std::vector<std::string>& names,
                                         const std::function<void(std::string_view)>& on_progress,
                                         const std::stop_token& stop);

/// Returns the first of the names that may be pulled, or an empty one. Docker Hub's `mayfly/...` is
/// not this project's, so those names mean only images that were built here.
[[nodiscard]] std::string name_to_pull(const std::vector<std::string>& names);

/// Says how a user gets one of the images.
[[nodiscard]] std::string how_to_get_image(const std::vector<std::string>& names);
/// Returns a sentence to append to a fix if a script builds one of the images, or else nothing.
[[nodiscard]] std::string offline_fix(const std::vector<std::string>& names);
/// Returns the error for a language with `packages` whose image is missing. Such an image is never
/// pulled, because its name may be a stranger's in the registry.
[[nodiscard]] Failure not_built(const Language& language);

/// Returns the error for images that the engine lacks, where it may pull none.
[[nodiscard]] Failure not_pulled(const std::vector<std::string>& names);

}  // namespace mayfly::docker
