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

/// What E2B's clients know of a running sandbox, beyond its session. A pause does not keep it.
struct SandboxState {
  struct Context {
    std::string directory = home_folder;
    int executions = 0;
  };

  bool network = true;  ///< This does not change.

  CommandTable commands;

  std::mutex mutex;  ///< Guards the fields below.
  std::map<std::string, Context> contexts{{default_context, Context()}};
};

/// A session that was opened through E2B's API.
struct Sandbox {
  SessionHandle session;
  std::shared_ptr<SandboxState> state;
};

/// Makes a path absolute. A relative path, or one that starts with "~", starts at the home folder.
[[nodiscard]] std::string absolute_path(const std::string& path);
/// Makes a shell script run in the given folder.
[[nodiscard]] std::string script_in_folder(const std::string& folder, const std::string& script);

}  // namespace mayfly::compat::e2b
