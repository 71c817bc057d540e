// MCP's Streamable HTTP transport.

#include <functional>
#include <memory>
#include <utility>

#include "base/crypto.hpp"
#include "compat/adapters.hpp"
#include "compat/mcp/rpc.hpp"
#include "compat/translation.hpp"
#include "http/body.hpp"

namespace mayfly::compat::mcp {
namespace {

constexpr const char* session_header = "mcp-session-id";

// The session id is only a name that the client repeats. The server keeps nothing for it.
Client client_of(const Exchange& exchange) {
  const Json scope = Json::array({exchange.key().id, exchange.header(session_header)});
  return {.caller = *exchange.caller, .scope = dump(scope)};
}

// A value that is not plain ASCII comes as "=?base64?...?=".
std::string decode_header(const std::string& value) {
  constexpr std::string_view prefix = "=?base64?";
  constexpr std::string_view suffix = "?=";
  const std::size_t wrapping = prefix.size() + suffix.size();
  if (value.size() < wrapping || !value.starts_with(prefix) || !value.ends_with(suffix))
    return value;
  return from_base64(value.substr(prefix.size(), value.size() - wrapping)).value_or("");
}

// Balancers may route a stateless request by these headers, so they must agree with its body.
bool headers_match_body(const Exchange& exchange, const Json& message) {
  const Json& method = member(message, "method");
  if (version_in(message) != exchange.header("mcp-protocol-version")) return false;
  if (method != exchange.header("mcp-method")) return false;
  const Json& params = member(message, "params");
  const std::string name = decode_header(exchange.header("mcp-name"));
  if (method == "tools/call") return member(params, "name") == name;
  if (method == "resources/read") return member(params, "uri") == name;
  return true;
}

// Returns the error reply if the headers do not suit the message.
std::optional<Json> check_headers(const Exchange& exchange, const Json& message) {
  const Json& id = member(message, "id");
  const bool stateless = !version_in(message).is_null();
  if (stateless) {
    if (headers_match_body(exchange, message)) return std::nullopt;
    return std::make_optional<Json>(error_reply(
        id, header_mismatch,
        "MCP-Protocol-Version, Mcp-Method or Mcp-Name is missing, or differs from the body"));
  }
  const std::string version = exchange.header("mcp-protocol-version");
  if (version == stateless_version && !id.is_null()) {
    return std::make_optional<Json>(
        error_reply(id, invalid_params, "_meta needs io.modelcontextprotocol/protocolVersion"));
  }
  if (version.empty() || member(message, "method") == "initialize") return std::nullopt;
  return check_version(id, version);
}

unsigned status_of(const Json& reply, bool stateless) {
  const Json& error = member(reply, "error");
  const Json& code = member(error, "code");
  if (code == method_not_found && stateless) return 404;
  if (code == invalid_request || code == unsupported_version) return 400;
  const bool is_about_meta = text_of(member(error, "message")).starts_with("_meta");
  if (code == invalid_params && is_about_meta) return 400;
  return 200;
}

class HttpTransport {
 public:
  explicit HttpTransport(Service& service)
      : rpc_(service), id_prefix_(service.session_defaults().id_prefix) {}

  Expected<Response> post(Exchange& exchange) {
    const auto message = http::take_json(exchange, max_message_values);
    if (!message) return failure(message);
    if (const auto refusal = check_headers(exchange, *message)) return json_reply(*refusal, 400);

    const bool stateless = !version_in(*message).is_null();
    const Client client = client_of(exchange);
    Rpc::Pending pending = rpc_.track(client.scope, *message);
    client.caller.stop = pending.cancel.get_token();
    // Only the stateless protocol treats hanging up as a cancellation.
    const std::stop_callback cancel(stateless ? exchange.hung_up : exchange.server_stopped,
                                    [&] { pending.cancel.request_stop(); });
    const Json reply = rpc_.answer(client, *message);

    if (reply.is_null()) {
      // A cancelled request gets an event stream with no event, and a notification gets a 202.
      if (pending.cancel.stop_requested()) return Response{.content_type = "text/event-stream"};
      return Response{.status = 202};
    }
    Response response = json_reply(reply, status_of(reply, stateless));
    if (member(*message, "method") == "initialize")
      response.headers["Mcp-Session-Id"] = id_prefix_ + random_hex(16);
    return response;
  }

  Expected<Response> end_client(Exchange& exchange) {
    rpc_.close_sessions(client_of(exchange));
    return http::no_content();
  }

 private:
  Rpc rpc_;
  const std::string id_prefix_;
};

Response refusal(const Error& error) {
  const int code = error.code == "invalid_json" ? parse_error : invalid_request;
  return refusal_with_body(error, error_reply(nullptr, code, error_text(error)));
}

Protocol make_protocol(Service& service) {
  const auto transport = std::make_shared<HttpTransport>(service);
  return {.routes = {{.method = "POST",
                      .pattern = "/mcp",
                      .body = Route::Body::json,
                      .answer = std::bind_front(&HttpTransport::post, transport)},
                     {.method = "DELETE",
                      .pattern = "/mcp",
                      .answer = std::bind_front(&HttpTransport::end_client, transport),
                      .required_header = session_header}},
          .refusal = refusal};
}

}  // namespace
}  // namespace mayfly::compat::mcp

namespace mayfly::compat {

std::vector<Protocol> mcp_protocols(Service& service) { return {mcp::make_protocol(service)}; }

}  // namespace mayfly::compat
