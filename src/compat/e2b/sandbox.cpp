#include "compat/e2b/sandbox.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <utility>

namespace mayfly::compat::e2b {
namespace {

std::string shell_quote(const std::string& text) {
  std::string quoted = "'";
  for (const char letter : text) {
    if (letter == '\'') {
      quoted += R"('\'')";
    } else {
      quoted += letter;
    }
  }
  return quoted + "'";
}

}  // namespace

std::string absolute_path(const std::string& path) {
  std::string_view from_home = path;
  if (path == "~") from_home = "";
  if (path.starts_with("~/")) from_home.remove_prefix(2);
  // Appending an absolute path replaces the home folder.
  std::string absolute = (std::filesystem::path(home_folder) / from_home).lexically_normal();
  if (absolute.size() > 1 && absolute.ends_with('/')) absolute.pop_back();
  return absolute;
}

std::string script_in_folder(const std::string& folder, const std::string& script) {
  // The cd shares the script's first line, so that the line numbers in errors stay right.
  return fmt::format("cd {} || exit; {}", shell_quote(folder), script);
}

}  // namespace mayfly::compat::e2b
