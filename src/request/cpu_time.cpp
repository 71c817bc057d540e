#include "request/cpu_time.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "policy/spec.hpp"

namespace mayfly {

Expected<void> check_cpu_time_is_reachable(const Request& request, const Policy& policy) {
  // A run cannot use more than its timeout on each of its CPUs. Less than one CPU counts as one, so
  // that a CPU time equal to the timeout is always accepted.
  const Limits& limits = spec_of(policy).limits;
  const Millis most = limits.timeout * std::max(limits.nano_cpus, nano_per_cpu) / nano_per_cpu;
  if (!request.cpu_time || (*request.cpu_time >= 1ms && *request.cpu_time <= most)) return {};
  return fail("invalid_request",
              fmt::format("the CPU time of {} is not between 1ms and the policy's {}",
                          format_duration(*request.cpu_time), format_duration(most)),
              "Ask for no more than that, or raise limits.timeout or limits.cpus in the policy.");
}

}  // namespace mayfly
