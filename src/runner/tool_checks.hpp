#pragma once

#include "mayfly/request.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// Checks a request's tools, and that its language can call them. The rest of the request must have
/// passed its check.
[[nodiscard]] Expected<void> check_tools(const Request& request, const PolicySpec& policy);

}  // namespace mayfly
