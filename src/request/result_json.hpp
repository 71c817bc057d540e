#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"
#include "mayfly/result.hpp"

namespace mayfly {

/// Sets the member `name` to the bytes as text. If they are not UTF-8, the text is lossy, so this
/// also sets `name`_base64 to the exact bytes.
void put_bytes(Json& object, const std::string& name, std::string_view bytes);

/// Tells whether a bundle holds bytes, and not text, for a MIME type.
[[nodiscard]] bool is_binary_form(std::string_view type);
/// Returns a bundle's content as it appears in JSON: base64 for a binary type, and otherwise text.
[[nodiscard]] std::string form_text(std::string_view type, const std::string& content);

[[nodiscard]] Json number_or_null(const std::optional<int>& value);
/// Rounds a time to whole microseconds.
[[nodiscard]] double rounded_millis(double millis);

/// Returns every JSON field of a result except its streams, returned files and `results`.
[[nodiscard]] Json result_summary(const Result& result);

}  // namespace mayfly
