#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "mayfly/result.hpp"

namespace mayfly {

/// Sets `name` to the bytes as text, and where that loses any, `name`_base64 to all of them.
void put_bytes(Json& object, const std::string& name, std::string_view bytes);

/// Whether a bundle's form of that type is bytes and not text.
[[nodiscard]] bool is_binary_form(std::string_view type);
/// The form as JSON has it: text, or base64.
[[nodiscard]] std::string form_text(std::string_view type, const std::string& content);

/// Every field of a result but its streams, returned files and `results`.
[[nodiscard]] Json result_summary(const Result& result);

}  // namespace mayfly
