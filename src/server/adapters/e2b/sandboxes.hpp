#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "server/dispatcher.hpp"
#include "server/protocol.hpp"

namespace mayfly::server::e2b {

constexpr const char* home = "/home/user";

/// What E2B's clients know of a session.
struct Sandbox {
  struct Context {
    std::string directory = home;
    int executions = 0;
  };
  struct Process {
    Json config;
    std::stop_source killed;
  };

  std::shared_ptr<OpenSession> open;
  Key key;
  std::string token;
  std::string template_id;
  Fields metadata;
  bool network = true;
  Deadline started = Clock::now();

  std::mutex mutex;  // for the rest
  std::map<std::string, Context> contexts;
  std::map<int, Process> processes;
  int last_pid = 1000;
};

/// Thread-safe.
class Sandboxes {
 public:
  void add(const std::shared_ptr<Sandbox>& sandbox);
  /// Those of the key that are alive, the newest first.
  [[nodiscard]] std::vector<std::shared_ptr<Sandbox>> owned_by(const Key& key);
  /// Whoever owns it. Fails with "session_ended".
  [[nodiscard]] Expected<std::shared_ptr<Sandbox>> find(const std::string& id);

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Sandbox>> all_;
};

/// An answer to a call that goes to one sandbox.
using SandboxCall = std::function<Expected<Response>(Exchange&, const std::shared_ptr<Sandbox>&)>;

struct SandboxRoute {
  std::string method;
  std::string pattern;
  SandboxCall answer;
};

/// A request in the sandbox.
[[nodiscard]] Request request_in(const Sandbox& sandbox, Fields env);
/// An absolute path for one that may start at the home folder.
[[nodiscard]] std::string resolved(const std::string& path);
/// A script that runs in that folder.
[[nodiscard]] std::string script_in(const std::string& directory, const std::string& script);
[[nodiscard]] Failure unsupported(const std::string& what);
/// Fails for any user but the sandbox's one.
[[nodiscard]] Expected<void> check_user(const Exchange& exchange);

[[nodiscard]] std::vector<Route> control_routes(Dispatcher& dispatcher,
                                                const std::shared_ptr<Sandboxes>& sandboxes);
[[nodiscard]] std::vector<SandboxRoute> code_routes(Dispatcher& dispatcher);
[[nodiscard]] std::vector<SandboxRoute> file_routes();
/// These two are Connect's.
[[nodiscard]] std::vector<SandboxRoute> filesystem_routes();
[[nodiscard]] std::vector<SandboxRoute> process_routes(Dispatcher& dispatcher);

}  // namespace mayfly::server::e2b
