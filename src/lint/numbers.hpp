#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// Parsers for limits as Docker and Compose write them. Any negative limit becomes -1. A text with
/// `unknown_text` in it gives `unknown_limit`, as does a number that is too large.
namespace mayfly::linter {

/// Parses a number such as "1.5", ".5", "1e3", "1_000" or "0x40", and multiplies it by the scale.
[[nodiscard]] std::optional<std::int64_t> parse_docker_number(std::string_view text,
                                                              std::int64_t scale = 1);

/// Parses a number of bytes, with or without a unit, such as "512m", "1024b" or "1 TiB".
[[nodiscard]] std::optional<std::int64_t> parse_docker_size(std::string_view text);

}  // namespace mayfly::linter
