#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "compat/mcp/tool.hpp"
#include "service/claim.hpp"

namespace mayfly::compat::mcp {

constexpr int parse_error = -32700;
constexpr int invalid_request = -32600;
constexpr int method_not_found = -32601;
constexpr int invalid_params = -32602;
constexpr int internal_error = -32603;
constexpr int resource_not_found = -32002;
constexpr int header_mismatch = -32020;
constexpr int unsupported_version = -32022;

constexpr std::size_t max_message_values = 10'000;

/// The protocol version that has no handshake. The earlier ones start with `initialize`.
constexpr std::string_view stateless_version = "2026-07-28";

[[nodiscard]] Json error_reply(const Json& id, int code, const std::string& message);
/// The error reply for a protocol version that is not supported. Returns nothing if it is.
[[nodiscard]] std::optional<Json> check_version(const Json& id, const std::string& version);
/// The version that a request of the stateless protocol carries. Null for any other message.
[[nodiscard]] const Json& version_in(const Json& message);

/// Answers MCP's JSON-RPC messages, whichever transport carries them. Thread-safe.
class Rpc {
 public:
  /// A request that is under way. While this lives, a notification from the same scope can cancel
  /// the request.
  struct Pending {
    std::stop_source cancel;
    service::Claim listing;
  };

  explicit Rpc(service::Service& service)
      : service_(service), sessions_(service), tools_(service, sessions_) {}

  [[nodiscard]] Pending track(const std::string& scope, const Json& message);
  /// Answers a message or a batch. Returns null for a notification, and for a request that was
  /// cancelled. The caller's stop token must be that of the message's Pending.
  [[nodiscard]] Json answer(const Client& client, const Json& message);
  void close_sessions(const Client& client) { sessions_.close_all(client); }

 private:
  struct RpcError {
    int code = 0;
    std::string message;
  };
  /// A request's result, or why it has none.
  using Answer = tl::expected<Json, RpcError>;

  [[nodiscard]] Json answer_batch(const Client& client, const Json& batch);
  [[nodiscard]] Json answer_message(const Client& client, const Json& message);
  [[nodiscard]] Json answer_request(const Client& client, const Json& request);
  [[nodiscard]] Answer dispatch(const Client& client, const std::string& method, const Json& params,
                                bool stateless);
  [[nodiscard]] Answer call_tool(const Client& client, const Json& params);
  [[nodiscard]] Answer read_resource(const Client& client, const Json& params, bool stateless);
  void cancel(const std::string& scope, const Json& id);

  service::Service& service_;
  NamedSessions sessions_;
  Tools tools_;
  std::mutex mutex_;
  std::multimap<std::string, std::stop_source> pending_;  // By scope and request id.
};

}  // namespace mayfly::compat::mcp
