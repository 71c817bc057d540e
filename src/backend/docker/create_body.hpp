#pragma once

#include <string>
#include <vector>

#include "backend/fit.hpp"
#include "base/json.hpp"
#include "policy/spec.hpp"

namespace mayfly::docker {

/// What a container needs beside its policy.
struct Placement {
  std::string image;
  std::vector<std::string> image_volumes;
  std::string supervisor_volume;
  Fit fit;
};

/// The body of POST /containers/create, without labels. A pure function.
[[nodiscard]] Json create_body(const PolicySpec& policy, const Placement& placement);

/// Marks the supervisor's volumes.
constexpr const char* volume_label = "mayfly.volume";

}  // namespace mayfly::docker
