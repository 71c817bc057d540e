#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "mayfly/request.hpp"

namespace mayfly {

/// Moves a request out of its JSON, or throws json_fields::Malformed. The JSON may have the fields
/// that runs and grades have in common, and `own_fields`. Those of them that a Request lacks are
/// left in it.
[[nodiscard]] Request take_request_fields(Json& root, const std::vector<std::string>& own_fields);

}  // namespace mayfly
