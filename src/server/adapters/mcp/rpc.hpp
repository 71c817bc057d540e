#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "server/adapters/mcp/tool.hpp"

namespace mayfly::server::mcp {

constexpr int parse_error = -32700;
constexpr int invalid_request = -32600;
constexpr int method_not_found = -32601;
constexpr int invalid_params = -32602;
constexpr int internal_error = -32603;
constexpr int header_mismatch = -32020;
constexpr int unsupported_version = -32022;

/// The version with no handshake. Those before it start with `initialize`.
constexpr std::string_view stateless_version = "2026-07-28";

[[nodiscard]] Json error_reply(const Json& id, int code, const std::string& message);
/// The reply for a version that is not one of ours; none if it is.
[[nodiscard]] std::optional<Json> refuse_version(const Json& id, const std::string& version);
/// The version that a request of the stateless era carries; null for any other message.
[[nodiscard]] const Json& version_in(const Json& message);

/// MCP's JSON-RPC, whatever carries it. Thread-safe.
class Rpc {
 public:
  /// While it lives, a notification from the same scope can cancel the request.
  using Pending = std::shared_ptr<std::stop_source>;

  explicit Rpc(Dispatcher& dispatcher) : tool_(dispatcher) {}

  [[nodiscard]] Pending expect(const std::string& scope, const Json& message);
  /// The reply to a message or a batch; null for a notification, or once it is cancelled. It
  /// replaces the exchange's `hung_up`.
  [[nodiscard]] Json answer(Exchange& exchange, const std::string& scope, const Json& message,
                            const Pending& pending);
  void end(const std::string& scope) { tool_.end_sessions(scope); }

 private:
  [[nodiscard]] Json answer_one(Exchange& exchange, const std::string& scope, const Json& message);
  [[nodiscard]] Json answer_request(Exchange& exchange, const std::string& scope,
                                    const Json& request);
  void cancel(const std::string& scope, const Json& id);

  RunCodeTool tool_;
  std::mutex mutex_;
  std::multimap<std::string, std::stop_source> pending_;
};

}  // namespace mayfly::server::mcp
