#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "mayfly/request.hpp"

// The take_ functions move strings out of the JSON value, because code and files can be large.
namespace mayfly {
namespace {

constexpr std::size_t max_json_values = 10'000;
// A double holds every whole number up to this one exactly.
constexpr std::int64_t max_exact_number = std::int64_t{1} << 53U;

struct Malformed : std::runtime_error {
  Malformed(const std::string& message, const std::string& advice)
      : std::runtime_error(message), fix(advice) {}
  // This is not a std::string, because copying an exception must not throw.
  std::runtime_error fix;
};

[[noreturn]] void refuse(const std::string& field, const char* expected, const std::string& found) {
  throw Malformed(fmt::format("{} must be {}, but is {}", field, expected, found),
                  fmt::format("Send {} as {}.", field, expected));
}

[[noreturn]] void refuse_type(const std::string& field, const char* expected, const Json& value) {
  refuse(field, expected, fmt::format("of type {}", value.type_name()));
}

// Refuses anything but an object with known fields. It removes the fields that are null, because
// null means the same as leaving a field out.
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

std::string take_optional_text(Json& root, const std::string& field) {
  return root.contains(field) ? take_text(root[field], field) : "";
}

File take_file(Json& value, const std::string& field) {
  check_object(value, field, {"path", "content", "content_base64"});
  File file{.path = take_text(value["path"], field + ".path")};
  if (value.contains("content") == value.contains("content_base64")) {
    throw Malformed(field + " must have exactly one of content and content_base64",
                    "Use content for text, and content_base64 for bytes.");
  }
  if (value.contains("content")) {
    file.content = take_text(value["content"], field + ".content");
    return file;
  }
  auto bytes = from_base64(take_text(value["content_base64"], field + ".content_base64"));
  if (!bytes) {
    throw Malformed(field + ".content_base64 is not base64",
                    "Use the standard alphabet, with + and /.");
  }
  file.content = std::move(*bytes);
  return file;
}

template <class Item>
std::vector<Item> take_array(Json& root, const std::string& field,
                             Item (*take_item)(Json&, const std::string&)) {
  if (!root.contains(field)) return {};
  Json& array = root[field];
  if (!array.is_array()) refuse_type(field, "an array", array);
  std::vector<Item> items;
  for (Json& item : array) {
    items.push_back(take_item(item, fmt::format("{}[{}]", field, items.size())));
  }
  return items;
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

std::optional<bool> read_flag(const Json& root, const std::string& field) {
  const Json& value = member(root, field);
  if (value.is_null()) return std::nullopt;
  if (!value.is_boolean()) refuse_type(field, "true or false", value);
  return value.get<bool>();
}

// Accepts any spelling of a whole number, such as 1000.0 or 1e3. `largest` only guards against
// overflow; check_request compares the value with the policy.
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

Request take_request(Json& root) {
  check_object(
      root, "the request",
      {"code", "language", "stdin", "args", "env", "files", "timeout_ms", "policy", "end_user",
       "context", "cpu_time_ms", "compile_timeout_ms", "memory_bytes", "network", "unwrap_fence"});
  if (!root.contains("code")) {
    throw Malformed("the request has no code", R"j(Send {"code": "print(1)"}.)j");
  }
  Request request;
  request.code = take_text(root["code"], "code");
  request.language = take_optional_text(root, "language");
  request.stdin_data = take_optional_text(root, "stdin");
  request.policy = take_optional_text(root, "policy");
  request.context = take_optional_text(root, "context");
  request.end_user = take_optional_text(root, "end_user");
  request.args = take_array(root, "args", take_text);
  request.files = take_array(root, "files", take_file);
  request.env = take_env(root);

  request.timeout =
      read_time(root, "timeout_ms", "a whole number of milliseconds, at most the policy's timeout");
  request.compile_timeout =
      read_time(root, "compile_timeout_ms",
                "a whole number of milliseconds, at most the policy's compile timeout");
  request.cpu_time =
      read_time(root, "cpu_time_ms",
                "a whole number of milliseconds, at most the CPU time that the policy allows");
  request.memory_bytes =
      read_whole(root, "memory_bytes", "a whole number of bytes, at most the policy's memory limit",
                 max_exact_number);
  request.network = read_flag(root, "network").value_or(request.network);
  request.unwrap_fence = read_flag(root, "unwrap_fence").value_or(request.unwrap_fence);
  return request;
}

}  // namespace

Expected<Request> parse_request(std::string_view json) {
  auto root = parse_json(json, max_json_values);
  if (!root) return failure(root);
  try {
    return take_request(*root);
  } catch (const Malformed& malformed) {
    return fail("invalid_request", malformed.what(), malformed.fix.what());
  }
}

}  // namespace mayfly
