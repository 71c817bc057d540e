#pragma once

#include <cstddef>

#include "base/json.hpp"
#include "compat/judge0/catalog.hpp"
#include "mayfly/policy.hpp"

// What the server says about itself. Clients ask for it when they start.
namespace mayfly::compat::judge0 {

constexpr std::size_t max_batch = 20;

/// The reply of /about. A client picks its table of language ids by the version.
[[nodiscard]] Json about_json(Edition edition);
/// The reply of /config_info: the policy's limits, in Judge0's seconds and kilobytes.
[[nodiscard]] Json config_json(const Policy& policy);

}  // namespace mayfly::compat::judge0
