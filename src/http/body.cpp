#include "http/body.hpp"

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::http {

Expected<std::string> decode_json_text(std::string_view bytes) {
  auto text = to_utf8(bytes);
  if (text) return text;
  return fail("invalid_json", "invalid JSON: " + text.error().message, "Send JSON in UTF-8.");
}

std::string take_body(Exchange& exchange) {
  std::string body;
  body.swap(exchange.body);
  return body;
}

Expected<Json> take_json(Exchange& exchange, std::size_t max_values) {
  const auto text = decode_json_text(take_body(exchange));
  if (!text) return failure(text);
  return parse_json(*text, max_values);
}

}  // namespace mayfly::http
