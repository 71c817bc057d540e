#include "plan/waiver.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"

namespace mayfly {

Expected<void> require_waiver(Limit limit, const Obstacle& obstacle, EnforcedLimits& limits) {
  if (limits.enforces(limit) && !limits.waived.contains(limit)) {
    const std::string_view name = name_of(limit);
    return fail("limit_unenforceable",
                fmt::format("the engine cannot enforce the {} limit: {}", name, obstacle.cause),
                fmt::format("{}, or accept the risk with `waive: [{}]`.", obstacle.cure, name));
  }
  limits.unenforced.insert(limit);
  return {};
}

std::string waiver_warning(Limit limit) {
  return fmt::format("the {} limit is waived, and this engine does not enforce it", name_of(limit));
}

}  // namespace mayfly
