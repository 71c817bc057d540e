#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend/docker/engine.hpp"
#include "plan/sandbox_spec.hpp"
#include "policy/spec.hpp"

namespace mayfly::docker {

/// The first of the images that the engine has. Fails with "bad_image" if that one is for another
/// platform.
[[nodiscard]] Expected<std::optional<Image>> find_image(Engine& engine,
                                                        const std::vector<std::string>& names,
                                                        const std::stop_token& stop);

/// Pulls the first of the images that may be pulled, with no credentials. Fails with
/// "image_missing".
[[nodiscard]] Expected<Image> pull_image(Engine& engine, const std::vector<std::string>& names,
                                         const std::function<void(std::string_view)>& on_progress,
                                         const std::stop_token& stop);

/// The first of the names that may be pulled; empty if none may. Docker Hub's `mayfly/...` is not
/// this project's, so those names mean only images that were built here.
[[nodiscard]] std::string name_to_pull(const std::vector<std::string>& names);

/// How a user gets one of the images.
[[nodiscard]] std::string how_to_get_image(const std::vector<std::string>& names);
/// A sentence to append, if a script builds one of them; else empty.
[[nodiscard]] std::string offline_fix(const std::vector<std::string>& names);
/// For a language with `packages`. Its image is never pulled: the name may be a stranger's there.
[[nodiscard]] Failure not_built(const Language& language);

}  // namespace mayfly::docker
