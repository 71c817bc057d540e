#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "server/exchange.hpp"

/// The Connect protocol, with JSON messages. A streaming call has them in frames: a flag byte, a
/// 32-bit big-endian size, and the message.
namespace mayfly::server::e2b::connect {

constexpr const char* stream_type = "application/connect+json";

/// The one message of a streaming call's request.
[[nodiscard]] Expected<Json> read_message(std::string_view body);
[[nodiscard]] std::string frame(const Json& message);
/// Ends a stream, with an error if the code is not empty.
[[nodiscard]] std::string last_frame(std::string_view code = "", const std::string& message = "");

/// Connect's word for the error.
[[nodiscard]] std::string_view code_of(const Error& error);
[[nodiscard]] Response unary_refusal(const Error& error);
[[nodiscard]] Response stream_refusal(const Error& error);

}  // namespace mayfly::server::e2b::connect
