#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mayfly {

constexpr std::int64_t kib = 1024;
constexpr std::int64_t mib = 1024 * kib;
constexpr std::int64_t gib = 1024 * mib;

struct Bytes {
  std::int64_t count = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison
  auto operator<=>(const Bytes&) const = default;
};

/// Parses a decimal number such as "1.5", multiplies it by the scale and rounds down. Returns
/// nothing if the text is not a number or the product overflows.
[[nodiscard]] std::optional<std::int64_t> parse_scaled(std::string_view number, std::int64_t scale);

/// Parses a size such as "256MiB" or "1.5 g". The unit is required, and is always a power of 1024.
[[nodiscard]] std::optional<Bytes> parse_size(std::string_view text);

/// Parses a duration such as "500ms", "1.5s", "2m", "1h" or "90d".
[[nodiscard]] std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

[[nodiscard]] std::string format_size(Bytes size);
[[nodiscard]] std::string format_duration(std::chrono::milliseconds duration);

}  // namespace mayfly
