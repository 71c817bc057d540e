#pragma once

#include <string>
#include <string_view>

#include "mayfly/request.hpp"
#include "policy/spec.hpp"

namespace mayfly {

constexpr Bytes max_code_size{16 * mib};
/// Code, stdin and files together.
constexpr Bytes max_request_size{256 * mib};

/// Refuses a request that is malformed, or that asks for more than the policy gives.
[[nodiscard]] Expected<void> check_request(const Request& request, const PolicySpec& policy,
                                           bool in_session = false);

/// Other names for the shipped languages.
[[nodiscard]] const std::map<std::string, std::string>& language_aliases();
/// The policy's name for a language, which may go by another ("py", "C++"); empty if it has none.
[[nodiscard]] std::string find_language(const PolicySpec& policy, std::string_view name);

/// Whether it is a relative path that stays inside the workspace, in its one plain spelling.
[[nodiscard]] bool is_workspace_path(std::string_view path);
/// Likewise, or an absolute one.
[[nodiscard]] bool is_sandbox_path(std::string_view path);

}  // namespace mayfly
