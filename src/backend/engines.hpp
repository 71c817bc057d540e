#pragma once

#include "backend/backend.hpp"
#include "backend/images/finder.hpp"

/// Which backend serves which engine and runtime.
namespace mayfly {

/// The backend for a policy's runtimes, on the engine that the options name.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const PolicySpec& policy,
                                                    const RunnerOptions& options);

/// Where the backends without Docker look for an image that the cache lacks.
[[nodiscard]] images::Sources image_sources(const RunnerOptions& options);

}  // namespace mayfly
