#pragma once

#include <filesystem>
#include <string>
#include <string_view>

/// These functions work on paths in a sandbox, as text.
namespace mayfly::container {

/// Makes a path absolute, with no "." or ".." part and no slash at its end.
[[nodiscard]] inline std::string normal_path(std::string_view path) {
  std::string normal = std::filesystem::path("/./" + std::string(path)).lexically_normal();
  if (normal.size() > 1 && normal.ends_with('/')) normal.pop_back();
  return normal;
}

/// The other three take normal paths.
[[nodiscard]] inline std::string parent_of(const std::string& path) {
  return std::filesystem::path(path).parent_path();
}

[[nodiscard]] inline std::string path_below(const std::string& folder, std::string_view relative) {
  return normal_path(folder + "/" + std::string(relative));
}

[[nodiscard]] inline bool is_at_or_below(std::string_view path, std::string_view folder) {
  if (folder == "/" || path == folder) return true;
  return path.starts_with(folder) && path[folder.size()] == '/';
}

}  // namespace mayfly::container
