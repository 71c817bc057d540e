#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace mayfly {

/// A time of the wall clock, as mayfly's files have it. Deadlines use the steady Clock instead.
using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

[[nodiscard]] Timestamp timestamp_now();

/// Writes a time such as "2026-01-31T09:30:00.000Z".
[[nodiscard]] std::string format_timestamp(Timestamp time);

/// Writes a time of any other precision, rounded down to a millisecond.
template <class Duration>
[[nodiscard]] std::string format_timestamp(std::chrono::sys_time<Duration> time) {
  return format_timestamp(std::chrono::floor<Timestamp::duration>(time));
}

/// Parses an ISO 8601 date, which may have a time and then a zone, such as "2026-01-31" or
/// "2026-01-31T09:30:00+01:00". A space may stand for the T. Without a zone, the time is in UTC.
[[nodiscard]] std::optional<Timestamp> parse_timestamp(std::string_view text);

}  // namespace mayfly
