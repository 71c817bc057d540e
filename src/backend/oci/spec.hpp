#pragma once

#include "backend/local/driver.hpp"
#include "base/json.hpp"

namespace mayfly::oci {

/// A sandbox's config.json, with its root at that path. A pure function.
///
/// It has no seccomp section: the supervisor loads the filter, which is compiled once and not for
/// every sandbox, and the host refuses one that reports none.
[[nodiscard]] Json runtime_spec(const local::Plan& plan, const std::string& root);

}  // namespace mayfly::oci
