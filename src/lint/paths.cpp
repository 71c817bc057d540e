#include "lint/paths.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/text.hpp"

namespace mayfly::linter {
namespace {

namespace fs = std::filesystem;

fs::path absolute_path(const std::string& path) {
  std::error_code ignored;
  return fs::absolute(path.empty() ? "." : path, ignored);
}

// Returns an empty path if the links cannot be followed.
fs::path real_path(const std::string& path) {
  std::error_code ignored;
  return fs::weakly_canonical(absolute_path(path), ignored);
}

// Nearly every path is normal already, and taking one apart is slow.
bool is_plainly_normal(std::string_view path) {
  const bool has_dot_part = path.starts_with("./") || contains(path, "/./") ||
                            contains(path, "../") || path.ends_with('.');
  return !has_dot_part && !contains(path, "//");
}

// Whether the path is written below the folder, and no part of it below there is a symbolic link.
bool is_plainly_inside(const std::string& folder, const std::string& path) {
  const std::string start = folder == "." || folder.empty() ? "" : path_from(folder, "");
  if (!path.starts_with(start) || !is_plainly_normal(path)) return false;
  if (start.empty() && path.starts_with('/')) return false;
  std::size_t end = start.size();
  while (end != std::string::npos) {
    end = path.find('/', end + 1);
    std::error_code ignored;
    if (fs::is_symlink(path.substr(0, end), ignored)) return false;
  }
  return true;
}

// Replaces the first symbolic link in a relative path, if it has one.
std::optional<std::string> follow_first_link(const std::string& folder, const std::string& path) {
  if (path.starts_with('/') || path.starts_with('~')) return std::nullopt;
  std::size_t end = 0;
  while (end < path.size()) {
    end = std::min(path.find('/', end + 1), path.size());
    const std::string start = path.substr(0, end);
    if (is_one_of(file_name_of(start), ". ..")) continue;
    std::error_code error;
    const std::string target = fs::read_symlink(path_from(folder, start), error);
    if (!error) return path_from(folder_of(start), target + path.substr(end));
    const bool exists = error == std::errc::invalid_argument;
    if (!exists) break;
  }
  return std::nullopt;
}

}  // namespace

std::string normal_path(const std::string& path) {
  if (is_plainly_normal(path)) return path;
  return fs::path(path).lexically_normal();
}

std::string clean_path(const std::string& path) {
  std::string clean = normal_path(path);
  if (clean.size() > 1 && clean.ends_with('/')) clean.pop_back();
  return clean;
}

std::string path_from(const std::string& folder, const std::string& path) {
  if (folder.empty() || path.starts_with('/')) return normal_path(path);
  return normal_path(folder.ends_with('/') ? folder + path : folder + "/" + path);
}

std::string folder_of(std::string_view file) {
  file.remove_suffix(file_name_of(file).size());
  return std::string(file);
}

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string without_folder(std::string message, const std::string& path) {
  const std::string quoted = quote(path);
  const std::size_t start = message.find(quoted);
  if (start != std::string::npos) message.replace(start, quoted.size(), quote(file_name_of(path)));
  return message;
}

std::string relative_to(const std::string& folder, const std::string& path) {
  const fs::path start = absolute_path(folder).lexically_normal();
  return absolute_path(path).lexically_normal().lexically_relative(start);
}

bool is_inside(const std::string& folder, const std::string& path) {
  if (is_plainly_inside(folder, path)) return true;
  const fs::path relative = real_path(path).lexically_relative(real_path(folder));
  return !relative.empty() && *relative.begin() != "..";
}

std::string follow_links(const std::string& folder, std::string path) {
  // Linux follows no more than this in one path.
  constexpr int max_links = 40;
  for (int count = 0; count < max_links; ++count) {
    const auto followed = follow_first_link(folder, clean_path(path));
    if (!followed) break;
    path = *followed;
  }
  return path;
}

std::string work_tree_or_self(const std::string& folder) {
  std::error_code ignored;
  for (fs::path above = real_path(folder); above.has_relative_path(); above = above.parent_path()) {
    if (fs::exists(above / ".git", ignored)) return above;
  }
  return folder.empty() ? "." : folder;
}

}  // namespace mayfly::linter
