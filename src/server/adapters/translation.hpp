#pragma once

#include <optional>
#include <string>

#include "base/json.hpp"
#include "server/dispatcher.hpp"

/// What several adapters do alike.
namespace mayfly::server {

[[nodiscard]] inline Response json_reply(const Json& body, unsigned status = 200) {
  return {.status = status, .body = dump(body)};
}

/// The status and headers that mayfly would give the error, with another body.
[[nodiscard]] Response reworded(const Error& error, const Json& body);
/// The error's message and fix.
[[nodiscard]] std::string sentence(const Error& error);

/// Why mayfly refused or stopped the run; empty if it ended by itself.
[[nodiscard]] std::string why_stopped(const Result& result);
/// The program's own, or for one that mayfly stopped or refused, a shell's for a kill.
[[nodiscard]] int exit_code_of(const Result& result);

/// A time that a client asks for, held between 1ms and the limit. None unless it is positive.
[[nodiscard]] std::optional<Millis> lowered(std::optional<double> seconds, Millis limit);
/// A started sandbox's limit cannot be lowered, so a run that passed a lower one is judged after.
void judge_memory(Result& result, double limit_bytes);

/// A time as RFC 3339 has it.
[[nodiscard]] std::string timestamp(std::chrono::system_clock::time_point time);

}  // namespace mayfly::server
