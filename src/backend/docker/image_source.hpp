#pragma once

#include "backend/images/finder.hpp"

namespace mayfly::docker {

/// Returns Docker's images as a source for the cache, for the backends that run without Docker.
[[nodiscard]] std::unique_ptr<images::Source> make_image_source(const RunnerOptions& options);

}  // namespace mayfly::docker
