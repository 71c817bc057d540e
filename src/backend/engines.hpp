#pragma once

#include <memory>

#include "backend/backend.hpp"

namespace mayfly {

/// Returns the backend for a policy's runtimes, on the engine that the options name.
[[nodiscard]] std::unique_ptr<Backend> make_backend(const PolicySpec& policy,
                                                    const RunnerOptions& options);

}  // namespace mayfly
