#include "server/adapters/translation.hpp"

#include <fmt/chrono.h>

#include <cmath>
#include <csignal>

#include "base/finding_json.hpp"

namespace mayfly::server {

Response reworded(const Error& error, const Json& body) {
  Response response = problem(error);
  response.content_type = "application/json";
  response.body = dump(body);
  return response;
}

std::string sentence(const Error& error) {
  return error.fix.empty() ? error.message : error.message + ". " + error.fix;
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
  return result.exit_code.value_or(result.status == Status::rejected ? 126 : 128 + SIGKILL);
}

std::optional<Millis> lowered(std::optional<double> seconds, Millis limit) {
  if (seconds.value_or(0) <= 0) return std::nullopt;
  return Millis(std::llround(std::clamp(*seconds * 1000, 1.0, to_millis(limit))));
}

void judge_memory(Result& result, double limit_bytes) {
  if (limit_bytes <= 0 || static_cast<double>(result.peak_memory_bytes) <= limit_bytes ||
      result.stopped_compiling)
    return;
  result.status = Status::memory_limit;
  result.exit_code = result.signal = std::nullopt;
}

std::string timestamp(std::chrono::system_clock::time_point time) {
  const auto millis = std::chrono::duration_cast<Millis>(time.time_since_epoch()).count();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(millis / 1000)),
                     millis % 1000);
}

}  // namespace mayfly::server
