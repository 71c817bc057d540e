#include "server/adapters/mcp/rpc.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server::mcp {
namespace {

constexpr std::array<std::string_view, 5> versions{stateless_version, "2025-11-25", "2025-06-18",
                                                   "2025-03-26", "2024-11-05"};
constexpr std::size_t max_batch = 20;

Json identity() { return {{"name", "mayfly"}, {"version", MAYFLY_VERSION}}; }
Json capabilities() { return {{"tools", Json::object()}}; }

Json initialize(const Json& params) {
  const std::string asked = text_of(member(params, "protocolVersion"));
  const bool known = asked != stateless_version && std::ranges::count(versions, asked) > 0;
  return {{"protocolVersion", known ? asked : versions[1]},
          {"capabilities", capabilities()},
          {"serverInfo", identity()}};
}

const Json& meta_of(const Json& message) { return member(member(message, "params"), "_meta"); }

}  // namespace

Json error_reply(const Json& id, int code, const std::string& message) {
  return {{"jsonrpc", "2.0"},
          {"id", id.is_string() || id.is_number() ? id : Json()},
          {"error", {{"code", code}, {"message", message}}}};
}

std::optional<Json> refuse_version(const Json& id, const std::string& version) {
  if (std::ranges::count(versions, version) > 0) return std::nullopt;
  Json reply = error_reply(id, unsupported_version, "Unsupported protocol version");
  reply["error"]["data"] = {{"supported", versions}, {"requested", version}};
  return reply;
}

const Json& version_in(const Json& message) {
  return member(meta_of(message), "io.modelcontextprotocol/protocolVersion");
}

Rpc::Pending Rpc::expect(const std::string& scope, const Json& message) {
  const std::lock_guard lock(mutex_);
  const auto entry = pending_.emplace(scope + dump(member(message, "id")), std::stop_source());
  return {&entry->second, [this, entry](std::stop_source* /*source*/) {
            const std::lock_guard leaving(mutex_);
            pending_.erase(entry);
          }};
}

void Rpc::cancel(const std::string& scope, const Json& id) {
  const std::lock_guard lock(mutex_);
  // Two clients that share a scope may use the same id, and neither may cancel the other's.
  if (!id.is_null() && pending_.count(scope + dump(id)) == 1)
    pending_.find(scope + dump(id))->second.request_stop();
}

Json Rpc::answer(Exchange& exchange, const std::string& scope, const Json& message,
                 const Pending& pending) {
  exchange.hung_up = pending->get_token();
  if (!message.is_array()) return answer_one(exchange, scope, message);
  if (message.empty() || message.size() > max_batch)
    return error_reply(nullptr, invalid_request, "a batch has from 1 to 20 messages");
  Json replies;
  for (const Json& one : message) {
    if (Json reply = answer_one(exchange, scope, one); !reply.is_null())
      replies.push_back(std::move(reply));
    exchange.share.hold_reply(0);
    exchange.accounted = false;
  }
  return replies;
}

Json Rpc::answer_one(Exchange& exchange, const std::string& scope, const Json& message) {
  const Json& id = member(message, "id");
  const Json& method = member(message, "method");
  if (message.contains("result") || message.contains("error")) return nullptr;
  if (member(message, "jsonrpc") != "2.0" || !method.is_string() ||
      (message.contains("id") && !id.is_string() && !id.is_number()))
    return error_reply(id, invalid_request, "this is not a JSON-RPC 2.0 request");
  if (method == "notifications/cancelled")
    cancel(scope, member(member(message, "params"), "requestId"));
  if (id.is_null()) return nullptr;
  Json reply = answer_request(exchange, scope, message);
  return exchange.hung_up.stop_requested() ? Json() : reply;
}

Json Rpc::answer_request(Exchange& exchange, const std::string& scope, const Json& request) {
  const Json& id = member(request, "id");
  const Json& params = member(request, "params");
  const std::string method = text_of(member(request, "method"));
  const bool stateless = !version_in(request).is_null() || method == "server/discover";
  if (stateless &&
      !(version_in(request).is_string() &&
        member(meta_of(request), "io.modelcontextprotocol/clientCapabilities").is_object()))
    return error_reply(id, invalid_params,
                       "_meta needs io.modelcontextprotocol/protocolVersion and "
                       "io.modelcontextprotocol/clientCapabilities");
  if (auto refusal = stateless ? refuse_version(id, version_in(request)) : std::nullopt)
    return std::move(*refusal);

  Json result = Json::object();
  if (method == "initialize" && !stateless) {
    result = initialize(params);
  } else if (method == "server/discover") {
    result = {{"supportedVersions", versions}, {"capabilities", capabilities()}};
  } else if (method == "tools/list") {
    const auto tool = tool_.describe(*exchange.key);
    if (!tool) return error_reply(id, internal_error, sentence(tool.error()));
    result["tools"].push_back(*tool);
  } else if (method == "tools/call") {
    if (member(params, "name") != "run_code")
      return error_reply(id, invalid_params,
                         "Unknown tool: " + quote(text_of(member(params, "name"))));
    result = tool_.call(exchange, scope, member(params, "arguments"));
  } else if (method != "ping" || stateless) {
    return error_reply(id, method_not_found, "Method not found: " + quote(method));
  }
  if (stateless)
    result.update({{"resultType", "complete"},
                   {"_meta", {{"io.modelcontextprotocol/serverInfo", identity()}}}});
  if (stateless && method != "tools/call")
    result.update({{"ttlMs", 60'000}, {"cacheScope", "private"}});
  return {{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}};
}

}  // namespace mayfly::server::mcp
