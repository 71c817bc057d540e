#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/json.hpp"
#include "compat/e2b/command_table.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::e2b {

constexpr const char* home_folder = "/home/user";
constexpr const char* default_context = "default";

/// What E2B's clients know of a sandbox, beyond the session that it is attached to.
struct SandboxState : service::Attachment {
  struct Context {
    std::string directory = home_folder;
    int executions = 0;
  };

  // These do not change once the state is attached.
  std::string token;
  std::string template_id;
  Fields metadata;
  bool network = true;

  CommandTable commands;

  std::mutex mutex;  ///< Guards the fields below.
  std::map<std::string, Context> contexts{{default_context, Context()}};
};

/// A session that was opened through E2B's API.
struct Sandbox {
  SessionHandle session;
  std::shared_ptr<SandboxState> state;
};

/// Finds a live sandbox of any key. Fails with "session_ended".
[[nodiscard]] Expected<Sandbox> find_sandbox(Service& service, const std::string& id);
/// Likewise, but another key's sandbox looks like one that never existed.
[[nodiscard]] Expected<Sandbox> find_own_sandbox(Service& service, const service::Key& key,
                                                 const std::string& id);

/// Makes a path absolute. A relative path, or one that starts with "~", starts at the home folder.
[[nodiscard]] std::string absolute_path(const std::string& path);
/// Makes a shell script run in the given folder.
[[nodiscard]] std::string script_in_folder(const std::string& folder, const std::string& script);

}  // namespace mayfly::compat::e2b
