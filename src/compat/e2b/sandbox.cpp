#include "compat/e2b/sandbox.hpp"

#include <filesystem>

#include "plan/sandbox_spec.hpp"

namespace mayfly::compat::e2b {

std::string absolute_path(const std::string& path) {
  std::string_view from_home = path;
  if (path == "~") from_home = "";
  if (path.starts_with("~/")) from_home.remove_prefix(2);
  // Appending an absolute path replaces the home folder.
  std::string absolute = (std::filesystem::path(home_folder) / from_home).lexically_normal();
  if (absolute.size() > 1 && absolute.ends_with('/')) absolute.pop_back();
  return absolute;
}

}  // namespace mayfly::compat::e2b
