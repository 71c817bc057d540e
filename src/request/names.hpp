#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <string_view>

#include "mayfly/policy.hpp"

// The names that a request may use for languages and files. This header needs only the public API.
namespace mayfly {

/// Maps other names of the shipped languages, such as "py", to their names in a policy.
[[nodiscard]] const std::map<std::string, std::string>& language_aliases();
/// Returns the policy's name for a language, which may be given by an alias and in any case. An
/// empty name means Python. The result is empty if the policy does not have the language.
[[nodiscard]] std::string find_language(const Policy& policy, std::string_view name);

/// Tells whether a path is relative and normalised, so that it stays inside the workspace.
[[nodiscard]] bool is_workspace_path(std::string_view path);
/// Like is_workspace_path, but also accepts a normalised absolute path.
[[nodiscard]] bool is_sandbox_path(std::string_view path);

/// The `caller` by which the audit log and the service's limits know a local user.
[[nodiscard]] inline std::string caller_name_of(uid_t user) {
  return "uid:" + std::to_string(user);
}

}  // namespace mayfly
