#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "mayfly/error.hpp"

namespace mayfly {

using Json = nlohmann::json;

/// Parses JSON that someone else wrote. Repeated keys, NUL bytes, nesting past 32 levels and more
/// than `max_values` values are refused, with the code "invalid_json".
[[nodiscard]] Expected<Json> parse_json(std::string_view text, std::size_t max_values = 100'000);

/// Never throws: bytes that are not UTF-8 become U+FFFD. Control characters are escaped, those
/// of Unicode too. An indent of -1 gives one line.
[[nodiscard]] std::string dump(const Json& value, int indent = -1);

/// Likewise on one line, with every character past ASCII escaped.
[[nodiscard]] std::string dump_ascii(const Json& value);

/// An object's member; null where it is absent or the value is no object.
[[nodiscard]] const Json& member(const Json& object, std::string_view key);

/// A string's text; empty for any other value.
[[nodiscard]] std::string text_of(const Json& value);

}  // namespace mayfly
