// Puts E2B's routes together, and authenticates the calls into a sandbox.

#include "compat/e2b/routes.hpp"

#include <fmt/core.h>

#include <functional>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "compat/adapters.hpp"
#include "compat/e2b/connect.hpp"
#include "compat/e2b/sandbox_table.hpp"
#include "compat/e2b/signed_url.hpp"

namespace mayfly::compat::e2b {
namespace {

using SharedTable = std::shared_ptr<SandboxTable>;

constexpr const char* id_header = "e2b-sandbox-id";
constexpr const char* port_header = "e2b-sandbox-port";
constexpr const char* token_header = "x-access-token";

Response refusal_with_status(const Error& error, unsigned status) {
  Response response = refusal_with_body(error, {{"code", status}, {"message", error_text(error)}});
  response.status = status;
  return response;
}

// The clients take a 409 to mean that the sandbox is as they wanted it, and show no error.
Response control_refusal(const Error& error) {
  static const std::map<std::string, unsigned> own_statuses{
      {"already_paused", 409}, {"already_running", 409}, {"pause_refused", 400}};
  const auto own = own_statuses.find(error.code);
  if (own == own_statuses.end()) return refusal_with_status(error, http::status_for(error));
  Response response = refusal_with_status(error, own->second);
  response.headers.erase("Retry-After");
  return response;
}

// E2B's proxy answers 502 for a sandbox that is gone, and the clients rely on that.
Response sandbox_refusal(const Error& error) {
  return refusal_with_status(error, error.code == "session_ended" ? 502 : http::status_for(error));
}

std::string read_secret(const Exchange& exchange) { return exchange.header("x-api-key"); }

// As in E2B, a signature counts only where there is no token.
bool is_signed(const Exchange& exchange) {
  return exchange.query.contains(signature_parameter) && !exchange.headers.contains(token_header);
}

Expected<LifecycleHandle> find_called_sandbox(const SandboxTable& table, const Exchange& exchange) {
  if (is_signed(exchange)) return find_signer(table, exchange);
  if (exchange.headers.contains(id_header)) return table.find(exchange.header(id_header));
  return fail("unauthorized", "the call names no sandbox",
              "Send the headers E2b-Sandbox-Id and X-Access-Token, or use a signed URL.");
}

Expected<service::Key> token_owner(const SharedTable& table, const Exchange& exchange) {
  const auto sandbox = find_called_sandbox(*table, exchange);
  if (!sandbox) return failure(sandbox);
  const service::Key& owner = (*sandbox)->owner();
  if (is_signed(exchange)) {
    if (const auto current = check_not_expired(exchange); !current) return failure(current);
    return owner;
  }
  // The JavaScript client sends no token with these calls. They run nothing, but they can erase
  // variables.
  const bool may_omit_token = exchange.path.starts_with("/contexts") || exchange.path == "/health";
  if (may_omit_token && !exchange.headers.contains(token_header)) return owner;
  if (equal_in_constant_time(exchange.header(token_header), (*sandbox)->settings().token))
    return owner;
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

// Only the ports of E2B's own two services lead anywhere.
Expected<void> check_port(const Exchange& exchange) {
  const std::string port = exchange.header(port_header);
  if (port.empty() || port == "49983" || port == "49999") return {};
  return unsupported(fmt::format("exposed ports, such as {}", quote(port)));
}

Expected<Response> answer_in_sandbox(Service& service, const SharedTable& table,
                                     const SandboxRoute& route, Exchange& exchange) {
  if (exchange.header("content-type") == connect::stream_type)
    exchange.refusal = connect::stream_refusal;
  const std::string user = user_in(exchange);
  if (!user.empty() && user != "user") {
    return unsupported(
        fmt::format("the user {}: everything runs as the policy's one user", quote(user)));
  }
  if (const auto served = check_port(exchange); !served) return failure(served);
  const auto called = find_called_sandbox(*table, exchange);
  if (!called) return failure(called);
  // The id alone must not be enough to start a sandbox at its owner's cost.
  const bool shows_token = exchange.headers.contains(token_header) || is_signed(exchange);
  const auto wake = shows_token ? Lifecycle::Wake::if_enabled : Lifecycle::Wake::no;
  const auto sandbox = (*called)->enter(*exchange.caller, wake);
  if (!sandbox) return failure(sandbox);
  return route.answer(service, exchange, *sandbox);
}

Route make_route(Service& service, const SharedTable& table, const SandboxRoute& route) {
  return {.method = route.method,
          .pattern = route.pattern,
          .body = route.method == "GET" ? Route::Body::none : Route::Body::any,
          .answer = std::bind_front(answer_in_sandbox, std::ref(service), table, route)};
}

Expected<Response> health(Service& /*service*/, Exchange& /*exchange*/,
                          const Sandbox& /*sandbox*/) {
  return http::no_content();
}

Protocol sandbox_protocol(Service& service, const SharedTable& table, http::RefusalFormat refusal,
                          const std::vector<std::vector<SandboxRoute>>& groups) {
  Protocol protocol{.routes = {},
                    .refusal = std::move(refusal),
                    .token_owner = std::bind_front(token_owner, table),
                    .token_header = token_header,
                    .signature_parameter = signature_parameter};
  for (const std::vector<SandboxRoute>& group : groups) {
    for (const SandboxRoute& route : group)
      protocol.routes.push_back(make_route(service, table, route));
  }
  return protocol;
}

Failure refuse_other_call(const Exchange& exchange) {
  if (const auto served = check_port(exchange); !served) return failure(served);
  return unsupported(fmt::format("{} {} in a sandbox", exchange.method, quote(exchange.path)));
}

// Refuses whatever else is addressed to a sandbox's port. Such a call may show no token, so the
// refusal takes the place of the token's check, and no body is read.
Protocol other_calls_protocol() {
  Protocol protocol{.routes = {},
                    .refusal = sandbox_refusal,
                    .token_owner = refuse_other_call,
                    .token_header = token_header,
                    .signature_parameter = signature_parameter};
  for (const char* method : {"GET", "POST", "PUT", "PATCH", "DELETE"}) {
    protocol.routes.push_back({.method = method,
                               .pattern = "/{*}",
                               .answer = refuse_other_call,
                               .required_header = port_header});
  }
  return protocol;
}

std::vector<Protocol> make_protocols(Service& service) {
  const auto table = std::make_shared<SandboxTable>();
  const Protocol control{.routes = control_routes(service, table),
                         .refusal = control_refusal,
                         .read_secret = read_secret};

  Protocol plain =
      sandbox_protocol(service, table, sandbox_refusal, {code_routes(), file_routes()});
  Route health_route = make_route(service, table, {"GET", "/health", health});
  // Without this header, /health is Dify's.
  health_route.required_header = id_header;
  plain.routes.push_back(std::move(health_route));

  const Protocol over_connect = sandbox_protocol(service, table, connect::unary_refusal,
                                                 {filesystem_routes(), process_routes()});
  return {control, plain, over_connect, other_calls_protocol()};
}

}  // namespace
}  // namespace mayfly::compat::e2b

namespace mayfly::compat {

std::vector<Protocol> e2b_protocols(Service& service) { return e2b::make_protocols(service); }

}  // namespace mayfly::compat
