#include <fmt/core.h>

#include "base/text.hpp"
#include "server/adapters/adapters.hpp"
#include "server/adapters/reader.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server {
namespace {

Json failure_body(int code, const std::string& message) {
  return {{"code", -code}, {"message", message}, {"data", nullptr}};
}

// Dify reads no body but a 200's, so all that a user should be told comes with that status.
Response refusal(const Error& error) {
  const unsigned status = problem(error).status;
  Response response = reworded(error, failure_body(static_cast<int>(status), sentence(error)));
  if (status == 400 || status == 413 || status == 429 || (status == 503 && !error.retryable))
    response.status = 200;
  return response;
}

Response reply(const Result& result) {
  if (result.status == Status::rejected) return json_reply(failure_body(400, why_stopped(result)));
  // Dify fails the node on any `error`, so stderr stays out of it on success.
  std::string error;
  if (result.status == Status::timeout) {
    error = "error: timeout\n";
  } else if (!result.exit_code) {
    error = fmt::format("error: {}\n", why_stopped(result));
  } else if (result.exit_code != 0) {
    error = fmt::format("process exited with code {}\n{}", *result.exit_code, result.stderr_data);
  }
  return json_reply({{"code", 0},
                     {"message", "success"},
                     {"data",
                      {{"stdout", result.stdout_data},
                       {"stderr", result.stderr_data},
                       {"error", error},
                       {"exit_code", result.exit_code.value_or(-1)}}}});
}

Expected<Response> run(Dispatcher& dispatcher, Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  const auto runner = dispatcher.usual_runner(*exchange.key);
  if (!runner) return failure(runner);
  Reader reader(*body);
  Request request{.code = reader.required_text("code"),
                  .language = reader.required_text("language"),
                  .policy = (*runner)->policy().name(),
                  .network = reader.flag("enable_network")};
  if (const auto read = reader.outcome(); !read) return failure(read);
  if (request.language != "python3" && request.language != "nodejs") {
    dispatcher.account(exchange,
                       {"invalid_request", "unsupported language " + quote(request.language), ""});
    return json_reply(failure_body(400, "unsupported language"), 400);
  }
  return dispatcher.admit(exchange, std::move(request))
      .and_then([](const Job& job) { return job({}); })
      .map(reply);
}

}  // namespace

std::vector<Protocol> dify_protocols(Dispatcher& dispatcher, Budget& /*budget*/) {
  const auto unsupported = [](Exchange& /*exchange*/) {
    return fail("invalid_request", "mayfly does not manage dependencies",
                "Put them in the policy's image.");
  };
  return {{{{"POST", "/v1/sandbox/run", Route::Body::any,
             [&dispatcher](Exchange& exchange) { return run(dispatcher, exchange); }},
            {"GET", "/v1/sandbox/dependencies{*}", Route::Body::any, unsupported},
            {"POST", "/v1/sandbox/dependencies{*}", Route::Body::any, unsupported},
            {"GET", "/health", Route::Body::none,
             [](Exchange& /*exchange*/) { return json_reply("ok"); }, false}},
           refusal,
           [](const Exchange& exchange) { return exchange.header("x-api-key"); }}};
}

}  // namespace mayfly::server
