#include "base/timestamp.hpp"

#include <fmt/chrono.h>

#include <ctime>

#include "base/text.hpp"
#include "base/time.hpp"
#include "base/units.hpp"

namespace mayfly {
namespace {

// Reads the fields that the format names from the start of `rest`, and removes them from it.
bool take_fields(std::string& rest, const char* format, std::tm& fields) {
  const char* after = strptime(rest.c_str(), format, &fields);
  if (after == nullptr) return false;
  rest.erase(0, static_cast<std::size_t>(after - rest.c_str()));
  return true;
}

// Reads a fraction of a second such as ".25", if `rest` starts with one.
Millis take_fraction(std::string& rest) {
  if (!rest.starts_with('.')) return 0ms;
  const std::size_t end = rest.find_first_not_of("0123456789", 1);
  const auto millis = parse_scaled(rest.substr(0, end), 1000);
  if (millis) rest.erase(0, end);
  return Millis(millis.value_or(0));
}

}  // namespace

Timestamp timestamp_now() { return std::chrono::floor<Millis>(std::chrono::system_clock::now()); }

std::string format_timestamp(Timestamp time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::tm utc = fmt::gmtime(std::chrono::system_clock::to_time_t(seconds));
  return fmt::format("{:%FT%T}.{:03}Z", utc, (time - seconds).count());
}

std::optional<Timestamp> parse_timestamp(std::string_view text) {
  std::string rest = to_upper(text);
  std::tm fields{};
  // strptime would read the day of 31-01-26 as a year.
  const bool starts_with_year = rest.find('-') == 4;
  if (!starts_with_year || !take_fields(rest, "%Y-%m-%d", fields)) return std::nullopt;
  Millis fraction{};
  if (take_fields(rest, "T%H:%M", fields) || take_fields(rest, " %H:%M", fields)) {
    if (take_fields(rest, ":%S", fields)) fraction = take_fraction(rest);
    take_fields(rest, "%z", fields);
  }
  if (!rest.empty()) return std::nullopt;

  const std::chrono::seconds offset(fields.tm_gmtoff);
  const int given_day = fields.tm_mday;
  const std::chrono::seconds since_epoch(timegm(&fields));
  // timegm moves a day that the month lacks into the next month.
  if (fields.tm_mday != given_day) return std::nullopt;
  return Timestamp(since_epoch - offset + fraction);
}

}  // namespace mayfly
