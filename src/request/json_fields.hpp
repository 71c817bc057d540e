#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "base/json.hpp"

/// These functions read the fields of a request's JSON, and throw Malformed for one that is wrong.
/// The take_ functions move strings out of the JSON value, because code and files can be large.
namespace mayfly::json_fields {

struct Malformed : std::runtime_error {
  Malformed(const std::string& message, const std::string& advice)
      : std::runtime_error(message), fix(advice) {}

  [[nodiscard]] Failure as_failure() const { return fail("invalid_request", what(), fix.what()); }

  /// This is not a std::string, because copying an exception must not throw.
  std::runtime_error fix;
};

[[noreturn]] void refuse(const std::string& field, const char* expected, const std::string& found);
[[noreturn]] void refuse_type(const std::string& field, const char* expected, const Json& value);

/// Refuses anything but an object with known fields. It removes the fields that are null, because
/// null means the same as leaving a field out.
void check_object(Json& value, const std::string& what, const std::vector<std::string>& fields);

[[nodiscard]] std::string take_text(Json& value, const std::string& field);
/// In these, `prefix` is what a message puts before the field's name, such as "cases[0].".
[[nodiscard]] std::string take_optional_text(Json& object, const std::string& field,
                                             const std::string& prefix = "");
template <class Item>
[[nodiscard]] std::vector<Item> take_array(Json& object, const std::string& field,
                                           Item (*take_item)(Json&, const std::string&),
                                           const std::string& prefix = "") {
  if (!object.contains(field)) return {};
  Json& array = object[field];
  if (!array.is_array()) refuse_type(prefix + field, "an array", array);
  std::vector<Item> items;
  for (Json& item : array) {
    items.push_back(take_item(item, fmt::format("{}{}[{}]", prefix, field, items.size())));
  }
  return items;
}

[[nodiscard]] std::optional<bool> read_flag(const Json& object, const std::string& field);
/// Accepts any spelling of a whole number, such as 1000.0 or 1e3. `largest` only guards against
/// overflow; the request's check compares the value with the policy.
[[nodiscard]] std::optional<std::int64_t> read_whole(const Json& root, const std::string& field,
                                                     const char* expected, std::int64_t largest);
[[nodiscard]] std::optional<std::chrono::milliseconds> read_time(const Json& root,
                                                                 const std::string& field,
                                                                 const char* expected);
/// Takes the field `env`.
[[nodiscard]] std::map<std::string, std::string> take_env(Json& root);

}  // namespace mayfly::json_fields
