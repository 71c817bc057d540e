#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace mayfly::docker {

/// A backend on the Docker Engine API. It sweeps when it is made, and every minute after.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const Policy& policy,
                                                    const RunnerOptions& options);

}  // namespace mayfly::docker
