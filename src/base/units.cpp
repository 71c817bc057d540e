#include "base/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"

namespace mayfly {
namespace {

// Splits "1.5 GiB" into "1.5" and "gib".
std::pair<std::string_view, std::string> number_and_unit(std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string_view unit = text.substr(end);
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  return {text.substr(0, end), to_lower(unit)};
}

std::optional<std::int64_t> bytes_per_unit(std::string_view unit) {
  if (is_one_of(unit, "k ki kb kib")) return kib;
  if (is_one_of(unit, "m mi mb mib")) return mib;
  if (is_one_of(unit, "g gi gb gib")) return gib;
  return std::nullopt;
}

}  // namespace

std::optional<std::int64_t> parse_scaled(std::string_view number, std::int64_t scale) {
  const std::size_t dot = number.find('.');
  const auto whole = number.starts_with('.') ? 0 : parse_whole(number.substr(0, dot));
  if (!whole || *whole >= INT64_MAX / scale) return std::nullopt;
  if (dot == std::string_view::npos) return *whole * scale;
  const std::string_view fraction = number.substr(dot + 1);
  if (fraction.empty() || fraction.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  // Working from the last digit to the first keeps the result exact, and cannot overflow.
  std::int64_t scaled_fraction = 0;
  for (auto digit = fraction.rbegin(); digit != fraction.rend(); ++digit) {
    scaled_fraction = (scaled_fraction + (*digit - '0') * scale) / 10;
  }
  return *whole * scale + scaled_fraction;
}

std::optional<Bytes> parse_size(std::string_view text) {
  const auto [number, unit] = number_and_unit(text);
  const auto scale = bytes_per_unit(unit);
  if (!scale) return std::nullopt;
  const auto count = parse_scaled(number, *scale);
  if (!count) return std::nullopt;
  return Bytes{*count};
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::int64_t>, 6> units{{{"ms", 1},
                                                                            {"s", 1000},
                                                                            {"m", 60'000},
                                                                            {"min", 60'000},
                                                                            {"h", 3'600'000},
                                                                            {"d", 86'400'000}}};
  const auto [number, unit] = number_and_unit(text);
  for (const auto& [name, scale] : units) {
    if (name != unit) continue;
    if (const auto count = parse_scaled(number, scale)) return std::chrono::milliseconds(*count);
  }
  return std::nullopt;
}

std::string format_size(Bytes size) {
  for (const auto& [scale, name] : {std::pair{gib, "GiB"}, {mib, "MiB"}, {kib, "KiB"}}) {
    if (size.count != 0 && size.count % scale == 0)
      return fmt::format("{}{}", size.count / scale, name);
  }
  return fmt::format("{} bytes", size.count);
}

std::string format_duration(std::chrono::milliseconds duration) {
  const auto count = duration.count();
  return count % 1000 == 0 ? fmt::format("{}s", count / 1000) : fmt::format("{}ms", count);
}

}  // namespace mayfly
