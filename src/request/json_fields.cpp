#include "request/json_fields.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace mayfly::json_fields {

void refuse(const std::string& field, const char* expected, const std::string& found) {
  throw Malformed(fmt::format("{} must be {}, but is {}", field, expected, found),
                  fmt::format("Send {} as {}.", field, expected));
}

void refuse_type(const std::string& field, const char* expected, const Json& value) {
  // This is how parse_exact_json keeps an integer that has too many digits.
  if (value.is_binary()) refuse(field, expected, "a number that is too large");
  refuse(field, expected, fmt::format("of type {}", value.type_name()));
}

void check_object(Json& value, const std::string& what, const std::vector<std::string>& fields) {
  if (!value.is_object()) refuse_type(what, "an object", value);
  for (const auto& item : value.items()) {
    if (std::ranges::find(fields, item.key()) == fields.end()) {
      throw Malformed(fmt::format("{} has the unknown field {}; the nearest known field is '{}'",
                                  what, quote(item.key()), nearest(item.key(), fields)),
                      fmt::format("Use only: {}.", join(fields)));
    }
  }
  for (const std::string& field : fields) {
    if (member(value, field).is_null()) value.erase(field);
  }
}

std::string take_text(Json& value, const std::string& field) {
  if (!value.is_string()) refuse_type(field, "a string", value);
  return std::move(value.get_ref<std::string&>());
}

std::string take_optional_text(Json& object, const std::string& field, const std::string& prefix) {
  return object.contains(field) ? take_text(object[field], prefix + field) : "";
}

std::optional<bool> read_flag(const Json& object, const std::string& field) {
  const Json& value = member(object, field);
  if (value.is_null()) return std::nullopt;
  if (!value.is_boolean()) refuse_type(field, "true or false", value);
  return value.get<bool>();
}

std::map<std::string, std::string> take_env(Json& root) {
  if (!root.contains("env")) return {};
  Json& object = root["env"];
  if (!object.is_object()) refuse_type("env", "an object", object);
  std::map<std::string, std::string> env;
  for (const auto& item : object.items()) {
    env[item.key()] = take_text(item.value(), "env." + printable(item.key(), 100));
  }
  return env;
}

std::optional<std::int64_t> read_whole(const Json& root, const std::string& field,
                                       const char* expected, std::int64_t largest) {
  const Json& value = member(root, field);
  if (value.is_null()) return std::nullopt;
  if (!value.is_number()) refuse_type(field, expected, value);
  const auto number = value.get<double>();
  if (number < 0 || number > static_cast<double>(largest) || number != std::floor(number)) {
    refuse(field, expected, dump(value));
  }
  return value.get<std::int64_t>();
}

std::optional<std::chrono::milliseconds> read_time(const Json& root, const std::string& field,
                                                   const char* expected) {
  const auto millis = read_whole(root, field, expected, INT32_MAX);
  if (!millis) return std::nullopt;
  return std::chrono::milliseconds(*millis);
}

}  // namespace mayfly::json_fields
