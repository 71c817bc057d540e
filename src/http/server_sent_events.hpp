#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/text.hpp"
#include "http/exchange.hpp"
#include "mayfly/output.hpp"

namespace mayfly::http {

constexpr const char* event_stream_type = "text/event-stream";

[[nodiscard]] inline bool wants_events(const Exchange& exchange) {
  return contains(to_lower(exchange.header("accept")), event_stream_type);
}

/// The JSON must be on one line.
[[nodiscard]] inline std::string server_sent_event(std::string_view name, const std::string& json) {
  return fmt::format("event: {}\ndata: {}\n\n", name, json);
}

[[nodiscard]] inline std::string output_event(Stream stream, const Json& fields) {
  return server_sent_event(stream == Stream::out ? "stdout" : "stderr", dump(fields));
}

}  // namespace mayfly::http
