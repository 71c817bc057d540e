// Puts E2B's routes together, and authenticates the calls into a sandbox.

#include "compat/e2b/routes.hpp"

#include <fmt/core.h>

#include <functional>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "compat/adapters.hpp"
#include "compat/e2b/connect.hpp"

namespace mayfly::compat::e2b {
namespace {

constexpr const char* id_header = "e2b-sandbox-id";
constexpr const char* token_header = "x-access-token";

Response refusal_with_status(const Error& error, unsigned status) {
  Response response = refusal_with_body(error, {{"code", status}, {"message", error_text(error)}});
  response.status = status;
  return response;
}

Response control_refusal(const Error& error) {
  return refusal_with_status(error, http::status_for(error));
}

// E2B's proxy answers 502 for a sandbox that is gone, and the clients rely on that.
Response sandbox_refusal(const Error& error) {
  return refusal_with_status(error, error.code == "session_ended" ? 502 : http::status_for(error));
}

std::string read_secret(const Exchange& exchange) { return exchange.header("x-api-key"); }

Expected<service::Key> token_owner(Service& service, const Exchange& exchange) {
  if (!exchange.headers.contains(id_header))
    return unsupported("signed URLs, or any call without E2b-Sandbox-Id");
  const auto sandbox = find_sandbox(service, exchange.header(id_header));
  if (!sandbox) return failure(sandbox);
  const service::Key& owner = sandbox->session->owner();
  // The JavaScript client sends no token with these calls. They run nothing, but they can erase
  // variables.
  const bool may_omit_token = exchange.path.starts_with("/contexts") || exchange.path == "/health";
  if (may_omit_token && !exchange.headers.contains(token_header)) return owner;
  if (equal_in_constant_time(exchange.header(token_header), sandbox->state->token)) return owner;
  return fail("unauthorized", "X-Access-Token is missing or wrong", "");
}

// A client names the user as Basic credentials with an empty password, or in the query.
std::string user_in(const Exchange& exchange) {
  constexpr std::string_view scheme = "Basic ";
  const std::string header = exchange.header("authorization");
  std::string user = field(exchange.query, "username");
  if (header.starts_with(scheme)) user = from_base64(header.substr(scheme.size())).value_or("?");
  if (user.ends_with(':')) user.pop_back();
  return user;
}

Expected<Response> answer_in_sandbox(Service& service, const SandboxRoute& route,
                                     Exchange& exchange) {
  if (exchange.header("content-type") == connect::stream_type)
    exchange.refusal = connect::stream_refusal;
  const std::string user = user_in(exchange);
  if (!user.empty() && user != "user") {
    return unsupported(
        fmt::format("the user {}: everything runs as the policy's one user", quote(user)));
  }
  const auto sandbox = find_sandbox(service, exchange.header(id_header));
  if (!sandbox) return failure(sandbox);
  return route.answer(service, exchange, *sandbox);
}

Route make_route(Service& service, const SandboxRoute& route) {
  return {.method = route.method,
          .pattern = route.pattern,
          .body = route.method == "GET" ? Route::Body::none : Route::Body::any,
          .answer = std::bind_front(answer_in_sandbox, std::ref(service), route)};
}

Expected<Response> health(Service& /*service*/, Exchange& /*exchange*/,
                          const Sandbox& /*sandbox*/) {
  return http::no_content();
}

Protocol sandbox_protocol(Service& service, http::RefusalFormat refusal,
                          const std::vector<std::vector<SandboxRoute>>& groups) {
  Protocol protocol{.routes = {},
                    .refusal = std::move(refusal),
                    .token_owner = std::bind_front(token_owner, std::ref(service)),
                    .token_header = token_header};
  for (const std::vector<SandboxRoute>& group : groups) {
    for (const SandboxRoute& route : group) protocol.routes.push_back(make_route(service, route));
  }
  return protocol;
}

std::vector<Protocol> make_protocols(Service& service) {
  const Protocol control{
      .routes = control_routes(service), .refusal = control_refusal, .read_secret = read_secret};

  Protocol plain = sandbox_protocol(service, sandbox_refusal, {code_routes(), file_routes()});
  Route health_route = make_route(service, {"GET", "/health", health});
  // Without this header, /health is Dify's.
  health_route.required_header = id_header;
  plain.routes.push_back(std::move(health_route));

  const Protocol over_connect =
      sandbox_protocol(service, connect::unary_refusal, {filesystem_routes(), process_routes()});
  return {control, plain, over_connect};
}

}  // namespace
}  // namespace mayfly::compat::e2b

namespace mayfly::compat {

std::vector<Protocol> e2b_protocols(Service& service) { return e2b::make_protocols(service); }

}  // namespace mayfly::compat
