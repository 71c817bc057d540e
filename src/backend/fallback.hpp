#pragma once

#include "backend/backend.hpp"

namespace mayfly {

struct Choice {
  std::vector<std::string> runtimes;
  std::unique_ptr<Backend> backend;
};

/// Uses the first of the backends that the host has, with a warning past the first. A fault of an
/// engine that has once been reached is an error, and never a reason to use a later one.
[[nodiscard]] std::unique_ptr<Backend> first_available(std::vector<Choice> choices);

}  // namespace mayfly
