#include "server/adapters/reader.hpp"

#include <cmath>
#include <utility>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::server {

Expected<Json> take_object(Exchange& exchange) {
  auto json = parse_json(
      exchange.body.empty() ? "{}" : decode_text(std::exchange(exchange.body, {})), 20'000);
  if (json && !json->is_object())
    return fail("invalid_request", "the body is not a JSON object", "Send an object.");
  return json;
}

std::string Reader::text(const std::string& name) {
  if (has(name) && !member(object_, name).is_string()) complain(name, "must be a string");
  return text_of(member(object_, name));
}

std::string Reader::required_text(const std::string& name) {
  if (!has(name)) complain(name, "is required as a string");
  return text(name);
}

std::optional<double> Reader::number(const std::string& name) {
  const Json& given = member(object_, name);
  if (given.is_null() || (given.is_string() && text_of(given).empty())) return std::nullopt;
  const Json value = given.is_string() ? parse_json(text_of(given), 1).value_or(Json()) : given;
  if (value.is_number() && std::isfinite(value.get<double>())) return value.get<double>();
  complain(name, "must be a number");
  return std::nullopt;
}

bool Reader::flag(const std::string& name, bool usual) {
  const Json& value = member(object_, name);
  if (has(name) && !value.is_boolean()) complain(name, "must be true or false");
  return value.is_boolean() ? value.get<bool>() : usual;
}

std::vector<std::string> Reader::texts(const std::string& name) {
  std::vector<std::string> all;
  for (const Json& item : member(object_, name)) {
    if (!member(object_, name).is_array() || !item.is_string())
      complain(name, "must be an array of strings");
    all.push_back(text_of(item));
  }
  return all;
}

Fields Reader::text_map(const std::string& name) {
  Fields all;
  for (const auto& item : member(object_, name).items()) {
    if (item.value().is_null()) continue;
    if (!member(object_, name).is_object() || !item.value().is_string())
      complain(name, "must be an object of strings");
    all[item.key()] = text_of(item.value());
  }
  return all;
}

std::string Reader::decoded(const std::string& name, const std::string& base64) {
  auto bytes = from_base64(base64);
  if (!bytes) complain(name, "must be base64");
  return std::move(bytes).value_or("");
}

void Reader::complain(const std::string& name, const std::string& what) {
  if (!complaint_) complaint_ = {name, what};
}

Expected<void> Reader::outcome() const {
  if (!complaint_) return {};
  return fail("invalid_request", printable(complaint_->name, 100) + " " + complaint_->what, "");
}

}  // namespace mayfly::server
