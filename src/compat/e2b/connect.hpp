#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "http/response.hpp"

/// The Connect protocol, with JSON messages. A streaming call sends each message in a frame: a flag
/// byte, a 32-bit big-endian size, and the message.
namespace mayfly::compat::e2b::connect {

constexpr const char* stream_type = "application/connect+json";

/// Reads the one message of a streaming call's request. Fails with "invalid_request" or
/// "invalid_json".
[[nodiscard]] Expected<Json> read_message(std::string_view body);
[[nodiscard]] std::string frame(const Json& message);
/// The frame that ends a stream without an error.
[[nodiscard]] std::string end_frame();
/// The frame that ends a stream with one of Connect's error codes.
[[nodiscard]] std::string error_frame(std::string_view code, const std::string& message);
[[nodiscard]] std::string error_frame(const Error& error);

[[nodiscard]] http::Response unary_refusal(const Error& error);
[[nodiscard]] http::Response stream_refusal(const Error& error);

}  // namespace mayfly::compat::e2b::connect
