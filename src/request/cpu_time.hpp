#pragma once

#include "mayfly/policy.hpp"
#include "mayfly/request.hpp"

namespace mayfly {

/// Refuses a CPU time that the policy's timeout and CPUs put out of reach. This holds for requests
/// in JSON. The library and the adapters accept such a time, and it has no effect there.
[[nodiscard]] Expected<void> check_cpu_time_is_reachable(const Request& request,
                                                         const Policy& policy);

}  // namespace mayfly
