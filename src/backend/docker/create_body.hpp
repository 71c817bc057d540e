#pragma once

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "policy/spec.hpp"

namespace mayfly::docker {

/// What a container needs beside its policy.
struct Placement {
  std::string image;
  std::vector<std::string> image_volumes;
  std::string runtime;
  std::string supervisor_volume;
  std::chrono::seconds lifetime{};
  bool engine_loopback = false;
  /// Limits that the policy waives and the engine cannot enforce.
  std::set<std::string> unenforced;
};

/// The body of POST /containers/create, without labels. A pure function.
[[nodiscard]] Json create_body(const PolicySpec& policy, const Placement& placement);

/// Where a container, as inspected, is not what its create body asked for; empty if nowhere.
[[nodiscard]] std::vector<std::string> differences(const Json& body, const Json& inspected);

/// Marks the supervisor's volumes.
constexpr const char* volume_label = "mayfly.volume";

}  // namespace mayfly::docker
