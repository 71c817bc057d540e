#include "base/crypto.hpp"
#include "server/adapters/adapters.hpp"
#include "server/adapters/e2b/connect.hpp"
#include "server/adapters/e2b/sandboxes.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server {
namespace {

using e2b::Sandboxes;

constexpr const char* id_header = "e2b-sandbox-id";
constexpr const char* token_header = "x-access-token";

Response refusal(unsigned status_when_gone, const Error& error) {
  const unsigned status = error.code == "session_ended" ? status_when_gone : problem(error).status;
  Response response = reworded(error, {{"code", status}, {"message", sentence(error)}});
  response.status = status;
  return response;
}

Expected<Key> token_holder(Sandboxes& sandboxes, const Exchange& exchange) {
  if (!exchange.headers.contains(id_header))
    return e2b::unsupported("signed URLs, or any call without E2b-Sandbox-Id");
  const auto sandbox = sandboxes.find(exchange.header(id_header));
  if (!sandbox) return failure(sandbox);
  // The JavaScript client sends no token with these. They run nothing, but can erase variables.
  const bool may_omit_token = exchange.path.starts_with("/contexts") || exchange.path == "/health";
  if (may_omit_token && !exchange.headers.contains(token_header)) return (*sandbox)->key;
  if (equal_in_constant_time(exchange.header(token_header), (*sandbox)->token))
    return (*sandbox)->key;
  return fail("unauthorized", "X-Access-Token is missing or wrong", "");
}

Protocol sandbox_protocol(const std::shared_ptr<Sandboxes>& sandboxes,
                          std::function<Response(const Error&)> refuse,
                          std::initializer_list<std::vector<e2b::SandboxRoute>> groups) {
  Protocol protocol{{}, std::move(refuse), {}, [sandboxes](const Exchange& exchange) {
                      return token_holder(*sandboxes, exchange);
                    }};
  protocol.token_header = token_header;
  for (const auto& group : groups) {
    for (const e2b::SandboxRoute& route : group) {
      const auto answer = [sandboxes, call = route.answer](Exchange& exchange) {
        if (exchange.header("content-type") == e2b::connect::stream_type)
          exchange.refusal = e2b::connect::stream_refusal;
        return e2b::check_user(exchange)
            .and_then([&] { return sandboxes->find(exchange.header(id_header)); })
            .and_then([&](const auto& sandbox) { return call(exchange, sandbox); });
      };
      protocol.routes.push_back({route.method, route.pattern,
                                 route.method == "GET" ? Route::Body::none : Route::Body::any,
                                 answer, true, route.pattern == "/health" ? id_header : ""});
    }
  }
  return protocol;
}

}  // namespace

std::vector<Protocol> e2b_protocols(Dispatcher& dispatcher, Budget& /*budget*/) {
  const auto sandboxes = std::make_shared<Sandboxes>();
  const e2b::SandboxRoute health{
      "GET", "/health",
      [](Exchange& /*exchange*/, const auto& /*sandbox*/) { return Response{204}; }};
  return {{e2b::control_routes(dispatcher, sandboxes), std::bind_front(refusal, 404U),
           [](const Exchange& exchange) { return exchange.header("x-api-key"); }},
          sandbox_protocol(sandboxes, std::bind_front(refusal, 502U),
                           {e2b::code_routes(dispatcher), e2b::file_routes(), {health}}),
          sandbox_protocol(sandboxes, e2b::connect::unary_refusal,
                           {e2b::filesystem_routes(), e2b::process_routes(dispatcher)})};
}

}  // namespace mayfly::server
