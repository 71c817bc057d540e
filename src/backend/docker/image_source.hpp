#pragma once

#include "backend/images/finder.hpp"

namespace mayfly::docker {

/// Docker's images, for the backends that run them without it.
[[nodiscard]] std::unique_ptr<images::Source> make_image_source(const RunnerOptions& options);

}  // namespace mayfly::docker
