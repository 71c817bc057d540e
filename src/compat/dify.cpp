// The API of dify-sandbox, which Dify's code nodes call.

#include <fmt/core.h>

#include <functional>
#include <utility>

#include "base/text.hpp"
#include "compat/adapters.hpp"
#include "compat/reader.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat {
namespace {

Json failure_body(unsigned status, const std::string& message) {
  return {{"code", -static_cast<int>(status)}, {"message", message}, {"data", nullptr}};
}

Response dify_refusal(const Error& error) {
  const unsigned status = http::status_for(error);
  Response response = refusal_with_body(error, failure_body(status, error_text(error)));
  // Dify shows the body of a 200 alone, so every error that its user should read gets that status.
  const bool is_lasting_failure = status == 503 && !error.retryable;
  if (status == 400 || status == 413 || status == 429 || is_lasting_failure) response.status = 200;
  return response;
}

// Dify fails the node if this is not empty, so it leaves out the stderr of a run that succeeded.
std::string error_field(const Result& result) {
  if (result.status == Status::timeout) return "error: timeout\n";
  if (!result.exit_code) return fmt::format("error: {}\n", why_stopped(result));
  if (*result.exit_code == 0) return "";
  return fmt::format("process exited with code {}\n{}", *result.exit_code, result.stderr_data);
}

Response dify_reply(const Result& result) {
  if (result.status == Status::rejected) return json_reply(failure_body(400, why_stopped(result)));
  return json_reply({{"code", 0},
                     {"message", "success"},
                     {"data",
                      {{"stdout", result.stdout_data},
                       {"stderr", result.stderr_data},
                       {"error", error_field(result)},
                       {"exit_code", result.exit_code.value_or(-1)}}}});
}

Expected<Response> run(Service& service, Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto policy = service.default_policy(exchange.key());
  if (!policy) return failure(policy);
  Reader reader(*body);
  Request request{.code = reader.required_text("code"),
                  .language = reader.required_text("language"),
                  .policy = policy->name(),
                  .network = reader.flag("enable_network").value_or(false)};
  if (const auto read = reader.outcome(); !read) return failure(read);
  if (request.language != "python3" && request.language != "nodejs") {
    // dify-sandbox gives this one refusal the status 400.
    service.record_failure(
        *exchange.caller,
        {"invalid_request", "unsupported language " + quote(request.language), ""});
    return json_reply(failure_body(400, "unsupported language"), 400);
  }
  const auto result = service.run(*exchange.caller, std::move(request));
  if (!result) return failure(result);
  return dify_reply(*result);
}

Expected<Response> refuse_dependencies(Exchange& /*exchange*/) {
  return fail("invalid_request", "mayfly does not manage dependencies",
              "Put them in the policy's image.");
}

Response health(Exchange& /*exchange*/) { return json_reply("ok"); }

std::string read_secret(const Exchange& exchange) { return exchange.header("x-api-key"); }

}  // namespace

std::vector<Protocol> dify_protocols(Service& service) {
  using Body = Route::Body;
  std::vector<Route> routes{
      {"POST", "/v1/sandbox/run", Body::any, std::bind_front(run, std::ref(service))},
      {"GET", "/v1/sandbox/dependencies{*}", Body::any, refuse_dependencies},
      {"POST", "/v1/sandbox/dependencies{*}", Body::any, refuse_dependencies},
      {"GET", "/health", Body::none, health, Route::Access::anyone}};
  return {
      Protocol{.routes = std::move(routes), .refusal = dify_refusal, .read_secret = read_secret}};
}

}  // namespace mayfly::compat
