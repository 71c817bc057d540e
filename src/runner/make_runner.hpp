#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "mayfly/runner.hpp"

namespace mayfly {

/// Makes a runner that takes its sandboxes from the given backend. The public constructor chooses
/// the backend from the policy and the options; tests pass a fake one here.
[[nodiscard]] Runner make_runner(Policy policy, const RunnerOptions& options,
                                 std::unique_ptr<Backend> backend);

}  // namespace mayfly
