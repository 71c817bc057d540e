#pragma once

#include "container/events.hpp"
#include "runner/runner_parts.hpp"
#include "service/service.hpp"

namespace mayfly::container {

/// What the containers of one engine share. It outlives all of them.
struct Context {
  service::Service& service;
  RunnerParts runner;
  Events& events;

  [[nodiscard]] const Policy& policy() const { return runner.pipeline.policy(); }
  [[nodiscard]] const PolicySpec& spec() const { return runner.pipeline.spec(); }
};

}  // namespace mayfly::container
