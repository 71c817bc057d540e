#include "plan/scratch_folders.hpp"

#include <algorithm>

#include "policy/scratch_paths.hpp"

namespace mayfly {

bool is_in_scratch(const std::string& path, const std::vector<ScratchFolder>& scratch) {
  return std::ranges::any_of(
      scratch, [&](const ScratchFolder& folder) { return is_at_or_below(path, folder.path); });
}

bool is_below_scratch(const std::string& path, const std::vector<ScratchFolder>& scratch) {
  return std::ranges::any_of(scratch, [&](const ScratchFolder& folder) {
    return path != folder.path && is_at_or_below(path, folder.path);
  });
}

bool leads_to_scratch(const std::string& path, const std::vector<ScratchFolder>& scratch) {
  return std::ranges::any_of(
      scratch, [&](const ScratchFolder& folder) { return is_at_or_below(folder.path, path); });
}

}  // namespace mayfly
