#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/json.hpp"
#include "base/time.hpp"
#include "http/protocol.hpp"
#include "service/service.hpp"

// The types and conversions that several adapters share.
namespace mayfly::compat {

using http::Exchange;
using http::field;
using http::Fields;
using http::json_reply;
using http::Protocol;
using http::Response;
using http::Route;
using service::Service;
using service::SessionHandle;

/// A refusal with the status and headers that mayfly gives the error, and the protocol's own body.
[[nodiscard]] Response refusal_with_body(const Error& error, const Json& body);
/// Fails with "unsupported".
[[nodiscard]] Failure unsupported(const std::string& what);

/// Why mayfly refused or stopped the run. Empty if the program ended by itself.
[[nodiscard]] std::string why_stopped(const Result& result);
/// The program's exit code. If mayfly stopped or refused it, this is the code that a shell gives a
/// program that was killed, or that could not be executed.
[[nodiscard]] int exit_code_of(const Result& result);

/// Converts a time that a client asks for, and keeps it between 1ms and the limit. Returns nothing
/// unless the time is positive.
[[nodiscard]] std::optional<Millis> clamp_time(std::optional<double> seconds, Millis limit);
/// Converts a memory limit that a client asks for. Returns nothing unless it is positive and within
/// the policy's limit, which applies in any case.
[[nodiscard]] std::optional<std::int64_t> memory_limit_within(std::optional<double> bytes,
                                                              const Policy& policy);

}  // namespace mayfly::compat
