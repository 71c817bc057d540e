#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "mayfly/result.hpp"

namespace mayfly {

/// Sets `name` to the bytes as text, and where that loses any, `name`_base64 to all of them.
void put_bytes(Json& object, const std::string& name, std::string_view bytes);

/// Every field of a result but its streams and returned files.
[[nodiscard]] Json result_summary(const Result& result);

}  // namespace mayfly
