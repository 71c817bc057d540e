#include "policy/scratch_paths.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace mayfly {
namespace {

// The runtime or mayfly mounts these.
constexpr std::array<std::string_view, 4> reserved_folders{"/proc", "/sys", "/dev", "/.mayfly"};
// A tmpfs here would hide what every program needs to start, or what an engine mounts.
constexpr std::string_view system_paths =
    "/bin /sbin /lib /lib64 /usr /usr/bin /usr/lib /usr/lib64 /etc /etc/hosts /etc/hostname "
    "/etc/resolv.conf";

// These separate or quote the parts of a mount's options.
bool is_mount_syntax(char character) { return contains(",:\\\"'", {&character, 1}); }

}  // namespace

std::optional<std::string> scratch_path_problem(std::string_view path) {
  if (!path.starts_with('/')) return "it is not an absolute path";
  if (path == "/") return "it is the root";
  if (path.size() > max_scratch_path_size) {
    return fmt::format("it is longer than {} bytes", max_scratch_path_size);
  }
  for (const std::string_view part : split(path.substr(1), '/')) {
    if (part.empty()) return "it has a doubled slash, or ends in one";
    if (part == "." || part == "..") return "it has a part that is . or ..";
  }
  if (printable(path) != path) return "it has a control character, or is not UTF-8";
  if (std::ranges::any_of(path, is_mount_syntax)) {
    return "it has a comma, a colon, a backslash or a quotation mark";
  }
  for (const std::string_view folder : reserved_folders) {
    if (is_at_or_below(path, folder)) return fmt::format("the sandbox needs {} as it is", folder);
  }
  if (is_one_of(path, system_paths)) return "it would hide files that every program needs";
  return std::nullopt;
}

bool is_at_or_below(std::string_view path, std::string_view folder) {
  if (!path.starts_with(folder)) return false;
  return folder == "/" || path.size() == folder.size() || path[folder.size()] == '/';
}

}  // namespace mayfly
