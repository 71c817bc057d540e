#include "lint/team/excludes.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"

namespace mayfly::linter {
namespace {

bool matches_glob(const std::string& path, std::string_view glob) {
  if (glob.ends_with('/')) glob.remove_suffix(1);
  const bool at_any_depth = !contains(glob, "/") || glob.starts_with("**/");
  for (const std::string_view start : {"**/", "./", "/"}) {
    if (glob.starts_with(start)) glob.remove_prefix(start.size());
  }
  const std::string pattern(glob);
  std::size_t name_at = path.starts_with('/') ? 1 : 0;
  // ".." is no name that a glob such as ".*" means.
  while (at_any_depth && path.compare(name_at, 3, "../") == 0) name_at += 3;
  while (fnmatch(pattern.c_str(), path.c_str() + name_at, FNM_LEADING_DIR) != 0) {
    const std::size_t slash = path.find('/', name_at);
    if (!at_any_depth || slash == std::string::npos) return false;
    name_at = slash + 1;
  }
  return true;
}

}  // namespace

bool is_excluded(const std::string& path, const std::vector<std::string>& globs) {
  return std::ranges::any_of(globs,
                             [&](const std::string& glob) { return matches_glob(path, glob); });
}

}  // namespace mayfly::linter
