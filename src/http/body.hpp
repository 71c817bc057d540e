#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "http/exchange.hpp"

namespace mayfly::http {

/// Decodes the bytes of a JSON message to UTF-8. Fails with "invalid_json".
[[nodiscard]] Expected<std::string> decode_json_text(std::string_view bytes);

// These move the body out of the exchange, so that it is not held twice during a run.

[[nodiscard]] std::string take_body(Exchange& exchange);
/// Fails with "invalid_json", also past `max_values` values.
[[nodiscard]] Expected<Json> take_json(Exchange& exchange, std::size_t max_values);

}  // namespace mayfly::http
