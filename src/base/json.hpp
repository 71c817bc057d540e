#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "mayfly/error.hpp"

namespace mayfly {

using Json = nlohmann::json;

/// Parses untrusted JSON. Repeated keys, NUL bytes, nesting past 32 levels and more
/// than `max_values` values are refused, with the code "invalid_json". If a repeated key is the
/// cause, it is also stored in `repeated_key`.
[[nodiscard]] Expected<Json> parse_json(std::string_view text, std::size_t max_values = 100'000,
                                        std::optional<std::string>* repeated_key = nullptr);

/// Like parse_json, but an integer of more than 64 bits is not rounded. It becomes a binary value
/// that holds its digits, which big_integer_digits returns and dump_exact writes as a number again.
[[nodiscard]] Expected<Json> parse_exact_json(std::string_view text, std::size_t max_values);
[[nodiscard]] std::string big_integer_digits(const Json& value);
[[nodiscard]] std::string dump_exact(const Json& value);

/// Serialises a value and never throws: bytes that are not UTF-8 become U+FFFD. Every control
/// character is escaped, including those beyond ASCII. An indent of -1 gives one line.
[[nodiscard]] std::string dump(const Json& value, int indent = -1);

/// Like dump, on one line and with every character beyond ASCII escaped.
[[nodiscard]] std::string dump_ascii(const Json& value);

/// Returns an object's member, or null if it is absent or the value is not an object.
[[nodiscard]] const Json& member(const Json& object, std::string_view key);

/// Returns a string's text, or an empty string for any other type of value.
[[nodiscard]] std::string text_of(const Json& value);

}  // namespace mayfly
