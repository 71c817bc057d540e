#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "service/process_ticket.hpp"

namespace mayfly::compat::e2b {

/// What E2B's clients know of a sandbox's processes, beyond what its session keeps. Thread-safe.
class CommandTable {
 public:
  struct Command {
    std::string session_id;  ///< A sandbox has a new session after each pause.
    int id = 0;              ///< This is the session's name for it, and `pid` is the clients'.
    int pid = 0;
    std::string tag{};
    Json config{};  ///< What it was started with. It is dropped once the command has ended.
  };

  /// Adds a command that has started, and forgets those which the ticket's session does not have.
  void add(Command command, service::ProcessTicket& ticket);
  /// Gives the session's id for the latest command that a client's selector names.
  [[nodiscard]] std::optional<int> find(const std::string& session_id, const Json& selector) const;
  /// Gives those of the session's processes that run, as E2B lists them.
  [[nodiscard]] Json describe_running(const std::string& session_id,
                                      const std::vector<ProcessInfo>& processes) const;

 private:
  mutable std::mutex mutex_;
  std::vector<Command> commands_;
};

}  // namespace mayfly::compat::e2b
