#include "http/tool_routes.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "http/body.hpp"
#include "wire/frames.hpp"

namespace mayfly::http {
namespace {

// The arguments are JSON already, and parsing them again could round a large number.
std::string tool_call_json(const ToolCall& call) {
  return fmt::format(R"({{"run":{},"call":{},"name":{},"arguments":{}}})", dump(call.run),
                     call.call, dump(call.name), call.arguments);
}

// Like every whole number in a request, it may be spelt 1.0.
bool is_call_number(const Json& value) {
  if (!value.is_number()) return false;
  const auto number = value.get<double>();
  return number >= 0 && number <= INT32_MAX && number == std::floor(number);
}

Expected<void> check_tool_result(const Json& body) {
  const auto invalid = [](const std::string& why) {
    return fail("invalid_request", why,
                R"(Send {"call": 1, "result": ...} or {"call": 1, "error": "..."}.)");
  };
  if (!body.is_object()) return invalid("the body is not a JSON object");
  for (const auto& item : body.items()) {
    if (!is_one_of(item.key(), "call result error")) {
      return invalid("the body has the unknown field " + quote(item.key()));
    }
  }
  if (!is_call_number(member(body, "call"))) return invalid("call is not the number of a call");
  // A result may be null, but an error that is null counts as left out.
  const Json& error = member(body, "error");
  if (error.is_null() && !body.contains("result")) {
    return invalid("the body has neither a result nor an error");
  }
  if (error.is_null()) return {};
  if (!member(body, "result").is_null()) return invalid("the body has both a result and an error");
  if (!error.is_string()) return invalid("error is not a string");
  return {};
}

}  // namespace

void forward_tool_calls(service::Service& service, const service::Key& key, Request& request,
                        const std::function<void(const std::string&)>& send_event) {
  for (Tool& tool : request.tools) {
    tool.function = [&service, key, send_event](const ToolCall& call) {
      const auto announce = [&] { send_event(tool_call_json(call)); };
      return service.tool_calls().wait_for_answer(key, call, announce);
    };
  }
}

Expected<Response> take_tool_result(service::Service& service, Exchange& exchange) {
  const auto text = decode_json_text(take_body(exchange));
  if (!text) return failure(text);
  const auto body = parse_exact_json(*text, wire::max_tool_message);
  if (!body) return failure(body);
  if (const auto checked = check_tool_result(*body); !checked) return failure(checked);

  const Json& error = member(*body, "error");
  Expected<std::string> result = dump_exact(member(*body, "result"));
  const bool is_too_large = result->size() > wire::max_tool_message;
  if (!error.is_null()) result = fail("tool_failed", text_of(error), "");
  // A result that is too large is passed on too, so that the guest gets its error at once.
  const auto answered =
      service.tool_calls().answer(exchange.key(), exchange.parameters.at(0),
                                  member(*body, "call").get<std::int64_t>(), std::move(result));
  if (!answered) return failure(answered);
  if (!is_too_large) return no_content();
  return fail("request_too_large",
              "the result is larger than " + format_size({wire::max_tool_message}),
              "Return less. The guest has been given an error.");
}

}  // namespace mayfly::http
