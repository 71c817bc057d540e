#include "base/crypto.hpp"
#include "base/text.hpp"
#include "server/adapters/adapters.hpp"
#include "server/adapters/mcp/rpc.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server {
namespace {

using mcp::error_reply;

// The session id is only a name that the client repeats; the server keeps nothing for it.
std::string scope_of(const Exchange& exchange) {
  return dump(Json::array({exchange.key->sha256, exchange.header("mcp-session-id")}));
}

std::string unwrapped(const std::string& header) {
  if (header.size() < 11 || !header.starts_with("=?base64?") || !header.ends_with("?="))
    return header;
  return from_base64(header.substr(9, header.size() - 11)).value_or("");
}

// Balancers may route by these headers, so they must say what the body does.
std::optional<Json> refuse_headers(const Exchange& exchange, const Json& message) {
  const Json& id = member(message, "id");
  const std::string version = exchange.header("mcp-protocol-version");
  if (mcp::version_in(message).is_null()) {
    if (version == mcp::stateless_version && !id.is_null())
      return error_reply(id, mcp::invalid_params,
                         "_meta needs io.modelcontextprotocol/protocolVersion");
    return version.empty() || member(message, "method") == "initialize"
               ? std::nullopt
               : mcp::refuse_version(id, version);
  }
  if (mcp::version_in(message) == version &&
      member(message, "method") == exchange.header("mcp-method") &&
      (member(message, "method") != "tools/call" ||
       member(member(message, "params"), "name") == unwrapped(exchange.header("mcp-name")))) {
    return std::nullopt;
  }
  return error_reply(
      id, mcp::header_mismatch,
      "MCP-Protocol-Version, Mcp-Method or Mcp-Name is missing, or differs from the body");
}

unsigned status_of(const Json& reply, bool stateless) {
  const Json& code = member(member(reply, "error"), "code");
  if (code == mcp::method_not_found && stateless) return 404;
  const bool about_meta = code == mcp::invalid_params &&
                          text_of(member(member(reply, "error"), "message")).starts_with("_meta");
  return code == mcp::invalid_request || code == mcp::unsupported_version || about_meta ? 400 : 200;
}

Expected<Response> post(mcp::Rpc& rpc, const std::string& id_prefix, Exchange& exchange) {
  const auto message = parse_json(decode_text(std::exchange(exchange.body, {})), 10'000);
  if (!message) return failure(message);
  if (const auto refusal = refuse_headers(exchange, *message)) return json_reply(*refusal, 400);
  const bool stateless = !mcp::version_in(*message).is_null();
  const std::string scope = scope_of(exchange);
  const mcp::Rpc::Pending pending = rpc.expect(scope, *message);
  // Before the stateless era, hanging up is no cancellation.
  const std::stop_callback cancel(stateless ? exchange.hung_up : exchange.server_stopped,
                                  [&] { pending->request_stop(); });
  const Json reply = rpc.answer(exchange, scope, *message, pending);
  if (reply.is_null())
    return pending->stop_requested() ? Response{200, "text/event-stream"} : Response{202};
  Response response = json_reply(reply, status_of(reply, stateless));
  if (member(*message, "method") == "initialize")
    response.headers["Mcp-Session-Id"] = id_prefix + random_hex(16);
  return response;
}

}  // namespace

std::vector<Protocol> mcp_protocols(Dispatcher& dispatcher, Budget& /*budget*/) {
  const auto rpc = std::make_shared<mcp::Rpc>(dispatcher);
  const auto end = [rpc](Exchange& exchange) {
    rpc->end(scope_of(exchange));
    return Response{204};
  };
  return {{{{"POST", "/mcp", Route::Body::json,
             [rpc, &dispatcher](Exchange& exchange) {
               return post(*rpc, dispatcher.session_limits().id_prefix, exchange);
             }},
            {"DELETE", "/mcp", Route::Body::none, end, true, "mcp-session-id"}},
           [](const Error& error) {
             return reworded(error, error_reply(nullptr,
                                                error.code == "invalid_json" ? mcp::parse_error
                                                                             : mcp::invalid_request,
                                                sentence(error)));
           }}};
}

}  // namespace mayfly::server
