#include "container/context.hpp"

#include "runner/runner_parts.hpp"

namespace mayfly::container {

RunnerParts Context::parts() const { return RunnerParts::of(*runner); }

}  // namespace mayfly::container
