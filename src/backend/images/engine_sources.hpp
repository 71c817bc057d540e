#pragma once

#include "backend/images/finder.hpp"
#include "mayfly/runner.hpp"

namespace mayfly::images {

/// Returns the engines from which an image that the cache lacks is copied, in the order of trial.
[[nodiscard]] Sources engine_sources(const RunnerOptions& options);

}  // namespace mayfly::images
