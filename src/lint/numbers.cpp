#include "lint/numbers.hpp"

#include <charconv>
#include <cmath>
#include <string>

#include "base/text.hpp"
#include "lint/model.hpp"

namespace mayfly::linter {
namespace {

// Returns the base that a prefix such as "0x" gives a YAML integer, or 10.
int base_of(std::string_view number) {
  if (number.starts_with("0x")) return 16;
  if (number.starts_with("0o")) return 8;
  if (number.starts_with("0b")) return 2;
  return 10;
}

std::optional<double> parse_yaml_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  std::string number = to_lower(text);
  std::erase(number, '_');
  const char* const end = number.data() + number.size();
  if (const int base = base_of(number); base != 10) {
    std::int64_t whole = 0;
    const auto [stop, error] = std::from_chars(number.data() + 2, end, whole, base);
    if (error != std::errc() || stop != end) return std::nullopt;
    return static_cast<double>(whole);
  }
  double value = 0;
  const auto [stop, error] = std::from_chars(number.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace

std::optional<std::int64_t> parse_docker_number(std::string_view text, std::int64_t scale) {
  if (contains(text, unknown_text)) return unknown_limit;
  const auto number = parse_yaml_number(text);
  if (!number) return std::nullopt;
  if (*number < 0) return -1;
  const double scaled = std::round(*number * static_cast<double>(scale));
  if (scaled >= static_cast<double>(unknown_limit)) return unknown_limit;
  return static_cast<std::int64_t>(scaled);
}

std::optional<std::int64_t> parse_docker_size(std::string_view text) {
  if (const auto bytes = parse_docker_number(text)) return bytes;
  const std::size_t unit_at = text.find_last_of("0123456789. ") + 1;
  const std::string unit = to_lower(text.substr(unit_at));
  std::int64_t scale = 1;
  for (const char* spellings : {"b", "k kb kib", "m mb mib", "g gb gib", "t tb tib", "p pb pib"}) {
    if (is_one_of(unit, spellings))
      return parse_docker_number(trim(text.substr(0, unit_at)), scale);
    scale *= kib;
  }
  return std::nullopt;
}

}  // namespace mayfly::linter
