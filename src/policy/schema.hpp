#pragma once

#include "base/json.hpp"

namespace mayfly {

/// A JSON Schema of the policy format, for editors. It checks the form of sizes and times; their
/// ranges, and what depends on `extends`, are left to the loader.
[[nodiscard]] Json policy_schema();

}  // namespace mayfly
