#include "backend/bubblewrap/split_root.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "backend/common/cache.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/scratch_paths.hpp"

namespace mayfly::bubblewrap {
namespace {

// Each entry is a mount, and bwrap reads the whole table of mounts for each one.
constexpr std::size_t max_bound_entries = 1000;

bool is_above_any(const std::string& folder, const wire::Texts& paths) {
  return std::ranges::any_of(paths,
                             [&](const std::string& path) { return is_at_or_below(path, folder); });
}

Failure too_many_entries(const wire::Texts& missing) {
  return fail("policy_unsupported",
              fmt::format("without root, bubblewrap cannot add {} to the image: the folders above "
                          "have more than {} entries",
                          printable(join(missing)), max_bound_entries),
              "Choose a path near the top, such as /sandbox, or make the folder in the image.");
}

}  // namespace

Expected<wire::Texts> split_root(const std::string& root, const wire::Texts& missing) {
  wire::Texts arguments;
  std::vector<std::string> pending = cache::entries(root);
  std::size_t entries = 0;
  while (!pending.empty()) {
    if (++entries > max_bound_entries) return too_many_entries(missing);
    const std::string source = std::move(pending.back());
    pending.pop_back();
    const std::string target = source.substr(root.size());
    std::error_code is_no_link;
    const std::string link = std::filesystem::read_symlink(source, is_no_link);
    if (!is_no_link) {
      arguments.insert(arguments.end(), {"--symlink", link, target});
    } else if (is_above_any(target, missing)) {
      arguments.insert(arguments.end(), {"--dir", target});
      for (std::string& inner : cache::entries(source)) pending.push_back(std::move(inner));
    } else {
      arguments.insert(arguments.end(), {"--ro-bind", source, target});
    }
  }
  return arguments;
}

}  // namespace mayfly::bubblewrap
