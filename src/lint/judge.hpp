#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lint/model.hpp"

/// How dangerous single values are. All are pure functions.
namespace mayfly::linter {

enum class MountKind { socket, system, credentials, host, project };
[[nodiscard]] MountKind judge_mount(const Mount& mount);

enum class Reach { narrow, wide, internal, metadata };
[[nodiscard]] Reach judge_host(const std::string& host);

/// Whether a name ends in a word such as PASSWORD or TOKEN.
[[nodiscard]] bool is_secret_name(std::string_view name);
/// Whether text has a known kind of token, a private key, or a URL with a password.
[[nodiscard]] bool has_secret_shape(std::string_view text);
[[nodiscard]] bool is_secret(const Variable& variable);

/// For "user[:group]".
[[nodiscard]] bool is_root(const std::string& user);

}  // namespace mayfly::linter
