#pragma once

#include <mutex>
#include <string>

#include "base/json.hpp"
#include "service/service.hpp"

namespace mayfly::compat::mcp {

/// One client of the MCP server, for the length of one message.
struct Client {
  service::Caller& caller;
  /// Keeps this client's session names and request ids apart from other clients'.
  std::string scope;
};

/// The tool `run_code`. Thread-safe.
class RunCodeTool {
 public:
  explicit RunCodeTool(service::Service& service) : service_(service) {}

  /// The tool's entry in tools/list, for the key's policy.
  [[nodiscard]] Expected<Json> describe(const service::Key& key);
  /// The result of tools/call. A refusal is a result too, so that the model can read it.
  [[nodiscard]] Json call(const Client& client, const Json& arguments);
  void close_sessions(const Client& client);

 private:
  struct NamedSession {
    service::SessionHandle session;
    bool is_new = false;
  };
  struct Arguments;

  [[nodiscard]] Expected<Json> run(const Client& client, const Json& json);
  [[nodiscard]] Expected<Json> run_in_session(const Client& client, const Policy& policy,
                                              Arguments arguments);
  [[nodiscard]] Expected<NamedSession> find_or_open(const Client& client, const Policy& policy,
                                                    const std::string& name,
                                                    const std::string& language);
  [[nodiscard]] service::SessionHandle find(const Client& client, const std::string& name);

  service::Service& service_;
  std::mutex naming_;  // Keeps two calls from giving one name to two sessions.
};

}  // namespace mayfly::compat::mcp
