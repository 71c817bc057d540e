#pragma once

#include <string>
#include <vector>

namespace mayfly::linter {

/// Whether one of the globs matches a relative path, or a folder above it. A glob without a slash
/// matches a name at any depth, and so does one that starts with "**/". `*` matches slashes too.
[[nodiscard]] bool is_excluded(const std::string& path, const std::vector<std::string>& globs);

}  // namespace mayfly::linter
