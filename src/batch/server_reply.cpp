#include "batch/server_reply.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "grading/limits.hpp"

namespace mayfly::batch {
namespace {

bool is_grade(const Json& value) {
  return member(value, "id").is_string() && member(value, "status").is_string() &&
         member(value, "passed").is_number_unsigned() && member(value, "cases").is_array();
}

bool is_mayfly_error(const Json& value) {
  return member(value, "code").is_string() && member(value, "retryable").is_boolean();
}

Failure mayfly_error(const Json& problem) {
  Error error{.code = text_of(member(problem, "code")),
              .message = printable(text_of(member(problem, "message"))),
              .fix = printable(text_of(member(problem, "fix"))),
              .retryable = member(problem, "retryable").get<bool>()};
  if (error.code == "unauthorized") {
    error.fix = "Set the variable MAYFLY_API_KEY to a key from `mayfly keys add`.";
  }
  return Failure(std::move(error));
}

Failure foreign_error(long status) {
  const std::string message = fmt::format("the server answered {}, and sent no grade", status);
  const std::string fix = "Check the URL, and any proxy in front of mayfly.";
  if (status == 413) return fail("request_too_large", message, "Raise the proxy's body limit.");
  if (status == 429) return fail_retryable("rate_limited", message, fix);
  if (status == 408 || status >= 500) return fail_retryable("bad_reply", message, fix);
  return fail("bad_reply", message, fix);
}

}  // namespace

Expected<Json> read_server_reply(long status, std::string_view body) {
  auto value = parse_json(body, grading::max_json_values);
  if (!value) return foreign_error(status);
  if (status == 200 && is_grade(*value)) return value;
  if (is_mayfly_error(*value)) return mayfly_error(*value);
  return foreign_error(status);
}

}  // namespace mayfly::batch
