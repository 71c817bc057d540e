#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "service/service.hpp"

namespace mayfly::compat::mcp {

/// One client of the MCP server, for the length of one message.
struct Client {
  service::Caller& caller;
  /// Keeps this client's session names and request ids apart from other clients'.
  std::string scope;
};

/// The sessions that MCP's clients have opened, by the names that they gave them. Thread-safe.
class NamedSessions {
 public:
  struct Found {
    service::SessionHandle session;
    bool is_new = false;
  };

  explicit NamedSessions(service::Service& service) : service_(service) {}

  /// `language` is that of the session's first run.
  [[nodiscard]] Expected<Found> find_or_open(const Client& client, const Policy& policy,
                                             const std::string& name, const std::string& language);
  /// Fails with "session_ended" if the client has no session of that name, and otherwise as a file
  /// call does. The path is relative to the workspace.
  [[nodiscard]] Expected<std::string> read_file(const Client& client, const std::string& name,
                                                const std::string& path);
  void close_all(const Client& client);

 private:
  [[nodiscard]] service::SessionHandle find(const Client& client, const std::string& name);

  service::Service& service_;
  std::mutex naming_;  // Keeps two calls from giving one name to two sessions.
};

/// Fails with "invalid_request" unless the path stays inside the workspace.
[[nodiscard]] Expected<void> check_workspace_path(const std::string& path);

}  // namespace mayfly::compat::mcp
