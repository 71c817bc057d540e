#include "grading/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.hpp"

namespace mayfly::grading {
namespace {

constexpr std::string_view white_space = " \t\r\n\v\f";

// These two remove a part from the front of the text, and return it. It is empty at the end.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return without_trailing_space(line);
}

std::string_view take_token(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(white_space), text.size()));
  const std::string_view token = text.substr(0, text.find_first_of(white_space));
  text.remove_prefix(token.size());
  return token;
}

bool is_near(double expected, double actual, double tolerance) {
  // Without this, rounding would make 0.1 and 0.100001 differ by more than 1e-6.
  constexpr double slack = 1 + 1e-9;
  return std::abs(expected - actual) <= tolerance * slack * std::max(1.0, std::abs(expected));
}

bool tokens_match(std::string_view expected, std::string_view actual,
                  std::optional<double> tolerance) {
  if (expected == actual) return true;
  if (!tolerance) return false;
  const std::optional<double> expected_number = parse_number(expected);
  const std::optional<double> actual_number = parse_number(actual);
  return expected_number && actual_number && is_near(*expected_number, *actual_number, *tolerance);
}

// `unit` is "line" or "token", and `number` counts those from 1.
std::string describe_difference(const char* unit, std::size_t number, bool expects_more,
                                bool has_more) {
  if (!has_more) return fmt::format("the output ends before {} {}", unit, number);
  if (!expects_more) return fmt::format("the output should end before {} {}", unit, number);
  return fmt::format("{} {} differs", unit, number);
}

std::optional<std::string> compare_tokens(std::string_view expected, std::string_view actual,
                                          std::optional<double> tolerance) {
  for (std::size_t number = 1;; ++number) {
    const std::string_view expected_token = take_token(expected);
    const std::string_view actual_token = take_token(actual);
    if (!tokens_match(expected_token, actual_token, tolerance)) {
      return describe_difference("token", number, !expected_token.empty(), !actual_token.empty());
    }
    if (expected_token.empty()) return std::nullopt;
  }
}

// A tolerance changes only how the numbers match. The white space inside a line still counts.
bool lines_match(std::string_view expected, std::string_view actual,
                 std::optional<double> tolerance) {
  if (expected == actual) return true;
  while (!expected.empty() || !actual.empty()) {
    const std::string_view expected_gap =
        expected.substr(0, expected.find_first_not_of(white_space));
    const std::string_view actual_gap = actual.substr(0, actual.find_first_not_of(white_space));
    if (expected_gap != actual_gap) return false;
    if (!tokens_match(take_token(expected), take_token(actual), tolerance)) return false;
  }
  return true;
}

std::optional<std::string> compare_lines(std::string_view expected, std::string_view actual,
                                         std::optional<double> tolerance) {
  expected = without_trailing_space(expected);
  actual = without_trailing_space(actual);
  for (std::size_t number = 1; !expected.empty() || !actual.empty(); ++number) {
    const bool expects_more = !expected.empty();
    const bool has_more = !actual.empty();
    if (!expects_more || !has_more ||
        !lines_match(take_line(expected), take_line(actual), tolerance)) {
      return describe_difference("line", number, expects_more, has_more);
    }
  }
  return std::nullopt;
}

std::optional<std::string> compare_bytes(std::string_view expected, std::string_view actual) {
  if (expected == actual) return std::nullopt;
  const auto [in_expected, in_actual] = std::ranges::mismatch(expected, actual);
  const auto number = static_cast<std::size_t>(in_expected - expected.begin()) + 1;
  return describe_difference("byte", number, in_expected != expected.end(),
                             in_actual != actual.end());
}

bool is_numeric(const Json& value) { return value.is_number() || value.is_binary(); }

double as_double(const Json& number) {
  if (!number.is_binary()) return number.get<double>();
  return parse_number(big_integer_digits(number)).value_or(NAN);
}

// Two numbers are equal exactly if these texts are. A double would round a large integer.
std::string exact_text(const Json& number) {
  if (!number.is_number_float()) return dump_exact(number);
  const auto value = number.get<double>();
  if (value == 0) return "0";
  return value == std::floor(value) ? fmt::format("{:.0f}", value) : fmt::format("{}", value);
}

bool numbers_match(const Json& expected, const Json& actual, std::optional<double> tolerance) {
  if (tolerance) return is_near(as_double(expected), as_double(actual), *tolerance);
  return exact_text(expected) == exact_text(actual);
}

}  // namespace

std::string_view without_trailing_space(std::string_view text) {
  const std::size_t last = text.find_last_not_of(white_space);
  return last == std::string_view::npos ? "" : text.substr(0, last + 1);
}

// "nan" and "inf" are words here, since they would otherwise be near to everything or to nothing.
std::optional<double> parse_number(std::string_view token) {
  if (token.starts_with('+') && !token.starts_with("+-")) token.remove_prefix(1);
  double number = 0;
  const char* const end = token.data() + token.size();
  const auto [stop, error] = std::from_chars(token.data(), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<std::string> find_difference(std::string_view expected, std::string_view actual,
                                           Comparison comparison, std::optional<double> tolerance) {
  if (comparison == Comparison::exact) return compare_bytes(expected, actual);
  expected = without_utf8_mark(expected);
  actual = without_utf8_mark(actual);
  if (comparison == Comparison::tokens) return compare_tokens(expected, actual, tolerance);
  return compare_lines(expected, actual, tolerance);
}

bool values_match(const Json& expected, const Json& actual, std::optional<double> tolerance) {
  if (is_numeric(expected) && is_numeric(actual)) return numbers_match(expected, actual, tolerance);
  if (expected.type() != actual.type() || expected.size() != actual.size()) return false;
  if (!expected.is_structured()) return expected == actual;
  // The members of an object are sorted by their keys.
  auto other = actual.begin();
  for (auto item = expected.begin(); item != expected.end(); ++item, ++other) {
    if (expected.is_object() && item.key() != other.key()) return false;
    if (!values_match(*item, *other, tolerance)) return false;
  }
  return true;
}

}  // namespace mayfly::grading
