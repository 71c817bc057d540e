#pragma once

#include <string>
#include <system_error>
#include <utility>

#include "mayfly/error.hpp"

namespace mayfly {

using Failure = tl::unexpected<Error>;

/// Makes an error that a retry will not cure.
[[nodiscard]] inline Failure fail(std::string code, std::string message, std::string fix) {
  return Failure(Error{.code = std::move(code),
                       .message = std::move(message),
                       .fix = std::move(fix),
                       .retryable = false});
}

/// Makes a retryable error, for a fault that may be temporary.
[[nodiscard]] inline Failure fail_retryable(std::string code, std::string message,
                                            std::string fix) {
  return Failure(Error{.code = std::move(code),
                       .message = std::move(message),
                       .fix = std::move(fix),
                       .retryable = true});
}

/// Passes on the error of a failed Expected.
template <class T>
[[nodiscard]] Failure failure(const Expected<T>& failed) {
  return Failure(failed.error());
}

[[nodiscard]] inline Failure cancelled() {
  return fail_retryable("cancelled", "the run was cancelled",
                        "Send it again if it is still wanted.");
}

[[nodiscard]] inline Failure session_busy() {
  return fail_retryable("session_busy", "the session has a run under way", "Wait for it to end.");
}

/// Turns the exception that starting a thread throws into an error.
[[nodiscard]] inline Failure no_thread(const std::system_error& cause) {
  return fail_retryable(
      "start_failed", "mayfly cannot start a thread: " + cause.code().message(),
      "Raise the limit on mayfly's own tasks (TasksMax, pids_limit or ulimit -u).");
}

/// The error's message and fix, for places that have one text for both.
[[nodiscard]] inline std::string error_text(const Error& error) {
  return error.fix.empty() ? error.message : error.message + ". " + error.fix;
}

[[nodiscard]] inline std::string errno_text(int number) {
  return std::generic_category().message(number);
}

}  // namespace mayfly
