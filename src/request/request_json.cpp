#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "mayfly/request.hpp"

namespace mayfly {
namespace {

struct Malformed : std::runtime_error {
  Malformed(const std::string& message, const std::string& advice)
      : std::runtime_error(message), fix(advice) {}
  std::runtime_error fix;
};

void require(bool holds, const std::string& field, const char* expected, const Json& value) {
  if (holds) return;
  throw Malformed(fmt::format("{} must be {}, but is {}", field, expected,
                              value.is_number() && field == "timeout_ms"
                                  ? dump(value)
                                  : fmt::format("of type {}", value.type_name())),
                  fmt::format("Send {} as {}.", field, expected));
}

// A null is the same as a field that is left out.
void require_object(Json& value, const std::string& what, const std::vector<std::string>& fields) {
  require(value.is_object(), what, "an object", value);
  for (auto item = value.begin(); item != value.end();) {
    if (std::ranges::find(fields, item.key()) == fields.end()) {
      throw Malformed(fmt::format("{} has the unknown field {}; the nearest known field is '{}'",
                                  what, quote(item.key()), nearest(item.key(), fields)),
                      fmt::format("Use only: {}.", join(fields)));
    }
    item = item->is_null() ? value.erase(item) : std::next(item);
  }
}

std::string take_text(Json& value, const std::string& field) {
  require(value.is_string(), field, "a string", value);
  return std::move(value.get_ref<std::string&>());
}

File take_file(Json& value, const std::string& field) {
  require_object(value, field, {"path", "content", "content_base64"});
  File file{take_text(value["path"], field + ".path"), {}};
  if (value.contains("content") == value.contains("content_base64")) {
    throw Malformed(field + " must have exactly one of content and content_base64",
                    "Use content for text, and content_base64 for bytes.");
  }
  auto content = value.contains("content")
                     ? take_text(value["content"], field + ".content")
                     : from_base64(take_text(value["content_base64"], field + ".content_base64"));
  if (!content)
    throw Malformed(field + ".content_base64 is not base64",
                    "Use the standard alphabet, with + and /.");
  file.content = std::move(*content);
  return file;
}

Request take_request(Json& root) {
  require_object(root, "the request",
                 {"code", "language", "stdin", "args", "env", "files", "timeout_ms", "policy",
                  "end_user", "context"});
  if (!root.contains("code"))
    throw Malformed("the request has no code", R"j(Send {"code": "print(1)"}.)j");
  Request request;
  for (const auto& [field, target] : {std::pair{"code", &request.code},
                                      {"language", &request.language},
                                      {"stdin", &request.stdin_data},
                                      {"policy", &request.policy},
                                      {"context", &request.context},
                                      {"end_user", &request.end_user}}) {
    if (root.contains(field)) *target = take_text(root[field], field);
  }
  for (const char* field : {"args", "files"}) {
    require(root[field].is_null() || root[field].is_array(), field, "an array", root[field]);
  }
  for (Json& argument : root["args"])
    request.args.push_back(take_text(argument, fmt::format("args[{}]", request.args.size())));
  for (Json& file : root["files"])
    request.files.push_back(take_file(file, fmt::format("files[{}]", request.files.size())));
  Json& env = root["env"];
  require(env.is_null() || env.is_object(), "env", "an object", env);
  for (auto item = env.begin(); item != env.end(); ++item) {
    request.env[item.key()] = take_text(*item, "env." + printable(item.key(), 100));
  }
  if (const Json& timeout = root["timeout_ms"]; !timeout.is_null()) {
    const double millis = timeout.is_number() ? timeout.get<double>() : -1;
    require(millis >= 0 && millis <= INT32_MAX && millis == std::floor(millis), "timeout_ms",
            "a whole number of milliseconds, at most the policy's timeout", timeout);
    request.timeout = std::chrono::milliseconds(timeout.get<std::int64_t>());
  }
  return request;
}

}  // namespace

Expected<Request> parse_request(std::string_view json) {
  auto root = parse_json(json, 10'000);
  if (!root) return failure(root);
  try {
    return take_request(*root);
  } catch (const Malformed& malformed) {
    return fail("invalid_request", malformed.what(), malformed.fix.what());
  }
}

}  // namespace mayfly
