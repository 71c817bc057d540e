#pragma once

#include "backend/backend.hpp"

namespace mayfly {

struct Choice {
  std::vector<std::string> runtimes;
  std::unique_ptr<Backend> backend;
};

/// Uses the first of the backends that the host has, with a warning past the first.
[[nodiscard]] std::unique_ptr<Backend> first_available(std::vector<Choice> choices);

}  // namespace mayfly
