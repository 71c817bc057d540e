#include "compat/reader.hpp"

#include <cmath>
#include <utility>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "http/body.hpp"

namespace mayfly::compat {
namespace {

constexpr std::size_t max_json_values = 20'000;
constexpr std::size_t max_name_shown = 100;

}  // namespace

Expected<Json> take_object(http::Exchange& exchange) {
  if (exchange.body.empty()) return Json::object();
  auto json = http::take_json(exchange, max_json_values);
  if (json && !json->is_object())
    return fail("invalid_request", "the body is not a JSON object", "Send an object.");
  return json;
}

std::string Reader::text(const std::string& name) {
  if (has(name) && !member(object_, name).is_string()) reject(name, "must be a string");
  return text_of(member(object_, name));
}

std::string Reader::required_text(const std::string& name) {
  if (!has(name)) reject(name, "is required as a string");
  return text(name);
}

std::optional<double> Reader::number(const std::string& name) {
  Json value = member(object_, name);
  if (value.is_null()) return std::nullopt;
  if (value.is_string()) {
    if (text_of(value).empty()) return std::nullopt;
    value = parse_json(text_of(value), /*max_values=*/1).value_or(Json());
  }
  if (value.is_number() && std::isfinite(value.get<double>())) return value.get<double>();
  reject(name, "must be a number");
  return std::nullopt;
}

std::optional<bool> Reader::flag(const std::string& name) {
  const Json& value = member(object_, name);
  if (value.is_boolean()) return value.get<bool>();
  if (has(name)) reject(name, "must be true or false");
  return std::nullopt;
}

std::vector<std::string> Reader::texts(const std::string& name) {
  const Json& list = member(object_, name);
  std::vector<std::string> all;
  for (const Json& item : list) {
    if (!list.is_array() || !item.is_string()) reject(name, "must be an array of strings");
    all.push_back(text_of(item));
  }
  return all;
}

http::Fields Reader::text_map(const std::string& name) {
  const Json& map = member(object_, name);
  http::Fields all;
  for (const auto& item : map.items()) {
    if (item.value().is_null()) continue;
    if (!map.is_object() || !item.value().is_string()) reject(name, "must be an object of strings");
    all[item.key()] = text_of(item.value());
  }
  return all;
}

std::string Reader::decode_base64(const std::string& name, const std::string& base64) {
  auto bytes = from_base64(base64);
  if (!bytes) reject(name, "must be base64");
  return std::move(bytes).value_or("");
}

void Reader::reject(const std::string& name, const std::string& problem) {
  if (!first_error_) first_error_ = {.name = name, .problem = problem};
}

Expected<void> Reader::outcome() const {
  if (!first_error_) return {};
  const std::string name = printable(first_error_->name, max_name_shown);
  return fail("invalid_request", name + " " + first_error_->problem, "");
}

}  // namespace mayfly::compat
