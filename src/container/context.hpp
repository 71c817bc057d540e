#pragma once

#include "container/events.hpp"
#include "policy/spec.hpp"
#include "service/service.hpp"

namespace mayfly {
struct RunnerParts;
}

namespace mayfly::container {

/// What a container works with. Each has a copy, and so keeps its policy across a reload.
struct Context {
  service::Service& service;
  service::RunnerHandle runner;
  Events& events;

  [[nodiscard]] RunnerParts parts() const;
  [[nodiscard]] const Policy& policy() const { return runner->policy(); }
  [[nodiscard]] const PolicySpec& spec() const { return spec_of(policy()); }
  /// Whether new containers still get this policy.
  [[nodiscard]] bool is_current() const { return service.runner_of(policy().name()) == runner; }
};

}  // namespace mayfly::container
