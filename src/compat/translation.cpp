#include "compat/translation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/exit_code.hpp"
#include "base/finding_json.hpp"

namespace mayfly::compat {

Response refusal_with_body(const Error& error, const Json& body) {
  Response response = http::problem(error);
  response.content_type = "application/json";
  response.body = dump(body);
  return response;
}

Failure unsupported(const std::string& what) {
  return fail("unsupported", "mayfly does not support " + what, "");
}

std::string why_stopped(const Result& result) {
  if (result.exit_code) return {};
  if (result.status == Status::timeout)
    return fmt::format("timeout: the code was stopped after {:.1f}s", result.wall_ms / 1000);
  if (result.status == Status::memory_limit)
    return "memory_limit: the code passed its memory limit";
  if (result.status == Status::output_limit)
    return "output_limit: the code was stopped for printing too much";
  std::string why = "rejected: the policy's scan refused the code";
  for (const Finding& finding : result.findings) why += "\n" + describe(finding);
  return why;
}

int exit_code_of(const Result& result) {
  constexpr int cannot_execute = 126;
  constexpr int killed = exit_code_for_signal(SIGKILL);
  return result.exit_code.value_or(result.status == Status::rejected ? cannot_execute : killed);
}

std::optional<Millis> clamp_time(std::optional<double> seconds, Millis limit) {
  if (!seconds || *seconds <= 0) return std::nullopt;
  return Millis(std::llround(std::clamp(*seconds * 1000, 1.0, to_millis(limit))));
}

std::optional<std::int64_t> memory_limit_within(std::optional<double> bytes, const Policy& policy) {
  if (!bytes || *bytes <= 0 || *bytes > static_cast<double>(policy.memory_bytes()))
    return std::nullopt;
  return std::max<std::int64_t>(static_cast<std::int64_t>(*bytes), 1);
}

}  // namespace mayfly::compat
