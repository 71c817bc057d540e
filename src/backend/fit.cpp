#include "backend/fit.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly {

Expected<void> go_without(const PolicySpec& policy, const std::string& limit,
                          const std::string& cause, const std::string& cure, Fit& fit) {
  if (!waives(policy, limit)) {
    return fail("limit_unenforceable",
                fmt::format("the engine cannot enforce the {} limit: {}", limit, cause),
                fmt::format("{}, or accept the risk with `waive: [{}]`.", cure, limit));
  }
  fit.unenforced.insert(limit);
  fit.warnings.push_back(
      fmt::format("the {} limit is waived, and this engine does not enforce it", limit));
  return {};
}

std::int64_t host_tasks(const Limits& limits, std::string_view runtime) {
  return traits_of(runtime).is_gvisor() ? 64 + 8 * limits.processes : limits.processes;
}

}  // namespace mayfly
