#include "lint/paths.hpp"

#include <filesystem>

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

}  // namespace

std::string normal_path(const std::string& path) { return fs::path(path).lexically_normal(); }

std::string path_from(const std::string& folder, const std::string& path) {
  return (fs::path(folder) / path).lexically_normal();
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
  const fs::path relative = real_path(path).lexically_relative(real_path(folder));
  return !relative.empty() && *relative.begin() != "..";
}

std::string work_tree_or_self(const std::string& folder) {
  std::error_code ignored;
  for (fs::path above = real_path(folder); above.has_relative_path(); above = above.parent_path()) {
    if (fs::exists(above / ".git", ignored)) return above;
  }
  return folder.empty() ? "." : folder;
}

}  // namespace mayfly::linter
