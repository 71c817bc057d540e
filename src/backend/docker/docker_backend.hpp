#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace mayfly::docker {

/// A backend on the Docker Engine API. It sweeps at its first launch, and every minute after.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const Policy& policy,
                                                    const RunnerOptions& options);

}  // namespace mayfly::docker
