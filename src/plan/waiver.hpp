#pragma once

#include <string>

#include "mayfly/error.hpp"
#include "plan/host_info.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly {

/// Records that a limit cannot be enforced. Fails with "limit_unenforceable" unless it is waived.
[[nodiscard]] Expected<void> require_waiver(Limit limit, const Obstacle& obstacle,
                                            EnforcedLimits& limits);

/// Returns the warning for a limit that is waived and not enforced.
[[nodiscard]] std::string waiver_warning(Limit limit);

}  // namespace mayfly
