#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace mayfly::docker {

/// Returns a backend on the Docker Engine API. It sweeps when it is made, and every minute after.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const PolicySpec& policy,
                                                    const RunnerOptions& options);

}  // namespace mayfly::docker
