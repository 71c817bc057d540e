#include "compat/mcp/rpc.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "compat/mcp/resources.hpp"
#include "compat/mcp/tool_descriptions.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::mcp {
namespace {

constexpr std::string_view latest_handshake_version = "2025-11-25";
constexpr std::array<std::string_view, 5> versions{stateless_version, latest_handshake_version,
                                                   "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr std::size_t max_batch = 20;
constexpr int cache_millis = 60'000;

bool is_supported(std::string_view version) { return std::ranges::count(versions, version) > 0; }

Json server_info() { return {{"name", "mayfly"}, {"version", MAYFLY_VERSION}}; }
Json capabilities() { return {{"tools", Json::object()}, {"resources", Json::object()}}; }

Json initialize(const Json& params) {
  std::string version = text_of(member(params, "protocolVersion"));
  if (version == stateless_version || !is_supported(version)) version = latest_handshake_version;
  return {{"protocolVersion", version},
          {"capabilities", capabilities()},
          {"serverInfo", server_info()}};
}

const Json& meta_of(const Json& message) { return member(member(message, "params"), "_meta"); }

bool is_valid_id(const Json& id) { return id.is_string() || id.is_number(); }

bool is_well_formed(const Json& message) {
  if (message.contains("id") && !is_valid_id(member(message, "id"))) return false;
  return member(message, "jsonrpc") == "2.0" && member(message, "method").is_string();
}

// Returns the error reply if a stateless request lacks what the handshake would have told.
std::optional<Json> check_stateless(const Json& request) {
  const Json& id = member(request, "id");
  const Json& version = version_in(request);
  const Json& offered = member(meta_of(request), "io.modelcontextprotocol/clientCapabilities");
  if (version.is_string() && offered.is_object()) return check_version(id, text_of(version));
  return std::make_optional<Json>(
      error_reply(id, invalid_params,
                  "_meta needs io.modelcontextprotocol/protocolVersion and "
                  "io.modelcontextprotocol/clientCapabilities"));
}

void add_stateless_fields(Json& result, const std::string& method) {
  result["resultType"] = "complete";
  result["_meta"] = {{"io.modelcontextprotocol/serverInfo", server_info()}};
  if (method == "tools/call") return;
  // The next run can change a file.
  result["ttlMs"] = method == "resources/read" ? 0 : cache_millis;
  result["cacheScope"] = "private";
}

}  // namespace

Json error_reply(const Json& id, int code, const std::string& message) {
  return {{"jsonrpc", "2.0"},
          {"id", is_valid_id(id) ? id : Json()},
          {"error", {{"code", code}, {"message", message}}}};
}

std::optional<Json> check_version(const Json& id, const std::string& version) {
  if (is_supported(version)) return std::nullopt;
  Json reply = error_reply(id, unsupported_version, "Unsupported protocol version");
  reply["error"]["data"] = {{"supported", versions}, {"requested", version}};
  return std::make_optional<Json>(std::move(reply));
}

const Json& version_in(const Json& message) {
  return member(meta_of(message), "io.modelcontextprotocol/protocolVersion");
}

Rpc::Pending Rpc::track(const std::string& scope, const Json& message) {
  const std::stop_source source;
  const std::lock_guard lock(mutex_);
  const auto entry = pending_.emplace(scope + dump(member(message, "id")), source);
  service::Claim listing([this, entry] {
    const std::lock_guard unlisting(mutex_);
    pending_.erase(entry);
  });
  return {.cancel = source, .listing = std::move(listing)};
}

void Rpc::cancel(const std::string& scope, const Json& id) {
  if (id.is_null()) return;
  const std::string name = scope + dump(id);
  const std::lock_guard lock(mutex_);
  // Two clients that share a scope may use the same id, and neither may cancel the other's request.
  if (pending_.count(name) == 1) pending_.find(name)->second.request_stop();
}

Json Rpc::answer(const Client& client, const Json& message) {
  return message.is_array() ? answer_batch(client, message) : answer_message(client, message);
}

Json Rpc::answer_batch(const Client& client, const Json& batch) {
  if (batch.empty() || batch.size() > max_batch)
    return error_reply(nullptr, invalid_request, "a batch has from 1 to 20 messages");
  Json replies;  // This stays null if the batch has only notifications.
  std::int64_t reply_bytes = 0;
  for (const Json& message : batch) {
    client.caller.failure_recorded = false;
    Json reply = answer_message(client, message);
    if (!reply.is_null()) {
      reply_bytes += std::ssize(dump(reply));
      replies.push_back(std::move(reply));
    }
    // The replies so far take the place of the last run's reservation.
    client.caller.account.hold_reply(reply_bytes);
  }
  return replies;
}

Json Rpc::answer_message(const Client& client, const Json& message) {
  const bool is_response = message.contains("result") || message.contains("error");
  if (is_response) return nullptr;
  const Json& id = member(message, "id");
  if (!is_well_formed(message))
    return error_reply(id, invalid_request, "this is not a JSON-RPC 2.0 request");
  if (member(message, "method") == "notifications/cancelled")
    cancel(client.scope, member(member(message, "params"), "requestId"));
  const bool is_notification = id.is_null();
  if (is_notification) return nullptr;
  Json reply = answer_request(client, message);
  if (client.caller.stop.stop_requested()) return nullptr;
  return reply;
}

Json Rpc::answer_request(const Client& client, const Json& request) {
  const Json& id = member(request, "id");
  const std::string method = text_of(member(request, "method"));
  const bool stateless = !version_in(request).is_null() || method == "server/discover";
  if (stateless) {
    auto refusal = check_stateless(request);
    if (refusal) return std::move(*refusal);
  }

  Answer answer = dispatch(client, method, member(request, "params"), stateless);
  if (!answer) return error_reply(id, answer.error().code, answer.error().message);
  if (stateless) add_stateless_fields(*answer, method);
  return {{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(*answer)}};
}

Rpc::Answer Rpc::dispatch(const Client& client, const std::string& method, const Json& params,
                          bool stateless) {
  if (method == "initialize" && !stateless) return initialize(params);
  if (method == "ping" && !stateless) return Json::object();
  if (method == "server/discover")
    return Json{{"supportedVersions", versions}, {"capabilities", capabilities()}};
  if (method == "tools/list") {
    const auto tools = tools_.describe(client.caller.key);
    if (!tools) return tl::unexpected(RpcError{internal_error, error_text(tools.error())});
    return Json{{"tools", *tools}};
  }
  if (method == "tools/call") return call_tool(client, params);
  // A list may not change with the client's other requests, so only results name a session's files.
  if (method == "resources/list") return Json{{"resources", Json::array()}};
  if (method == "resources/templates/list")
    return Json{{"resourceTemplates", Json::array({session_file_template()})}};
  if (method == "resources/read") return read_resource(client, params, stateless);
  return tl::unexpected(RpcError{method_not_found, "Method not found: " + quote(method)});
}

Rpc::Answer Rpc::call_tool(const Client& client, const Json& params) {
  const std::string name = text_of(member(params, "name"));
  const Json& arguments = member(params, "arguments");
  if (name == run_code_name) return tools_.run_code(client, arguments);
  if (name == read_file_name) return tools_.read_file(client, arguments);
  return tl::unexpected(RpcError{invalid_params, "Unknown tool: " + quote(name)});
}

Rpc::Answer Rpc::read_resource(const Client& client, const Json& params, bool stateless) {
  // The stateless protocol has no code of its own for a missing resource.
  const int not_found = stateless ? invalid_params : resource_not_found;
  const std::string uri = text_of(member(params, "uri"));
  const auto file = parse_session_file_uri(uri);
  if (!file) {
    return tl::unexpected(RpcError{
        not_found, quote(uri) + " is not a session's file. Use mayfly://sessions/SESSION/PATH."});
  }
  const auto bytes = sessions_.read_file(client, file->session, file->path);
  if (!bytes) {
    const Error& error = bytes.error();
    service_.record_failure(client.caller, error);
    const bool is_missing =
        is_one_of(error.code, "session_ended file_not_found file_refused invalid_request");
    return tl::unexpected(RpcError{is_missing ? not_found : internal_error, error_text(error)});
  }
  Json result;
  result["contents"].push_back(resource_contents(uri, mime_type(file->path, *bytes), *bytes));
  return result;
}

}  // namespace mayfly::compat::mcp
