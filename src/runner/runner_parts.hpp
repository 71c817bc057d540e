#pragma once

#include "backend/backend.hpp"
#include "mayfly/runner.hpp"
#include "runner/pipeline.hpp"
#include "sandbox/pool.hpp"

namespace mayfly {

/// What a runner is made of, for code that starts other commands than a language's. The parts live
/// as long as the runner, and so every sandbox that was taken from the pool must be gone by then.
struct RunnerParts {
  [[nodiscard]] static RunnerParts of(Runner& runner);

  Pipeline& pipeline;
  Backend& backend;
  Pool& pool;
};

}  // namespace mayfly
