#include "request/request_json.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "request/json_fields.hpp"

namespace mayfly {
namespace json_fields {
namespace {

// A double holds every whole number up to this one exactly.
constexpr std::int64_t max_exact_number = std::int64_t{1} << 53U;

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

Tool take_tool(Json& value, const std::string& field) {
  check_object(value, field, {"name", "description"});
  return {.name = take_text(value["name"], field + ".name"),
          .description = take_optional_text(value, "description", field + ".")};
}

}  // namespace
}  // namespace json_fields

Request take_request_fields(Json& root, const std::vector<std::string>& own_fields) {
  using namespace json_fields;
  std::vector<std::string> fields{"code",         "language",    "env",
                                  "files",        "timeout_ms",  "policy",
                                  "end_user",     "cpu_time_ms", "compile_timeout_ms",
                                  "memory_bytes", "network",     "unwrap_fence"};
  fields.insert(fields.end(), own_fields.begin(), own_fields.end());
  check_object(root, "the request", fields);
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
  request.tools = take_array(root, "tools", take_tool);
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

Expected<Request> parse_request(std::string_view json) {
  constexpr std::size_t max_json_values = 10'000;
  auto root = parse_json(json, max_json_values);
  if (!root) return failure(root);
  try {
    return take_request_fields(*root, {"stdin", "args", "context", "tools"});
  } catch (const json_fields::Malformed& malformed) {
    return malformed.as_failure();
  }
}

}  // namespace mayfly
