#pragma once

#include <memory>
#include <string>

#include "compat/e2b/command_table.hpp"
#include "compat/e2b/contexts.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::e2b {

/// What E2B's clients know of a running sandbox, beyond its session. A pause does not keep it.
struct SandboxState {
  bool network = true;  ///< This does not change.

  CommandTable commands;
  Contexts contexts;
};

/// A session that was opened through E2B's API.
struct Sandbox {
  SessionHandle session;
  std::shared_ptr<SandboxState> state;
};

/// Makes a path absolute. A relative path, or one that starts with "~", starts at the home folder.
[[nodiscard]] std::string absolute_path(const std::string& path);

}  // namespace mayfly::compat::e2b
