#include "container/scratch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/resolve.hpp"
#include "policy/scratch_paths.hpp"

namespace mayfly::container {
namespace {

constexpr std::size_t max_new_scratch_folders = 8;
// A tmpfs holds whole pages, and one of size 0 would have no limit.
constexpr std::int64_t tmpfs_page = 4 * kib;

// The size that the client wants for each path, if it names one.
using ScratchWishes = std::map<std::string, std::optional<Bytes>>;

ScratchWishes merge_wishes(const std::vector<WantedFolder>& wanted) {
  ScratchWishes wishes;
  for (const WantedFolder& folder : wanted) {
    std::optional<Bytes>& size = wishes[folder.path];
    if (folder.size && (!size || *folder.size < *size)) size = folder.size;
  }
  return wishes;
}

std::int64_t whole_pages_in(std::int64_t bytes) { return bytes / tmpfs_page * tmpfs_page; }

// Rounds a wish up to whole pages, as the kernel does, but never past `most`.
Bytes granted_size(Bytes wish, Bytes most) {
  if (wish >= most) return most;
  const Bytes rounded{std::max(tmpfs_page, whole_pages_in(wish.count + tmpfs_page - 1))};
  return std::min(rounded, most);
}

// Returns the innermost of the folders that the path is in, or null.
const ScratchFolder* scratch_folder_holding(const std::string& path,
                                            const std::vector<ScratchFolder>& folders) {
  const ScratchFolder* holder = nullptr;
  for (const ScratchFolder& folder : folders) {
    if (!is_at_or_below(path, folder.path)) continue;
    if (holder == nullptr || folder.path.size() > holder->path.size()) holder = &folder;
  }
  return holder;
}

Expected<void> check_new_scratch_folder(const std::string& path,
                                        const std::vector<ScratchFolder>& folders) {
  std::optional<std::string> problem = scratch_path_problem(path);
  for (const ScratchFolder& folder : folders) {
    if (!problem && is_at_or_below(folder.path, path)) {
      problem = fmt::format("it would hide the scratch folder {}", folder.path);
    }
  }
  if (!problem) return {};
  return fail("forbidden", fmt::format("{} cannot be a scratch folder: {}", quote(path), *problem),
              "Choose another path, such as one below /workspace.");
}

// Gives each new folder its size out of the workspace's. A folder without a wish asks for an equal
// share. The smallest wishes are met first, and the others split what is left.
Expected<void> share_out_workspace(Bytes room, ScratchFolder& workspace,
                                   std::span<ScratchFolder> added, const ScratchWishes& wishes) {
  const Bytes equal_share{whole_pages_in(room.count / (std::ssize(added) + 1))};
  if (equal_share.count == 0) {
    return fail("forbidden",
                fmt::format("the policy's filesystem.workspace, {}, has no room for {} more "
                            "scratch folders",
                            format_size(room), added.size()),
                "Ask for fewer, or raise filesystem.workspace.");
  }

  std::vector<ScratchFolder*> smallest_first;
  for (ScratchFolder& folder : added) {
    folder.size = granted_size(wishes.at(folder.path).value_or(equal_share), room);
    smallest_first.push_back(&folder);
  }
  std::ranges::stable_sort(smallest_first, {}, &ScratchFolder::size);

  const std::int64_t kept = std::min(workspace.size, equal_share).count;
  std::int64_t left = room.count - kept;
  std::int64_t waiting = std::ssize(added);
  for (ScratchFolder* folder : smallest_first) {
    folder->size = std::min(folder->size, Bytes{whole_pages_in(left / waiting)});
    left -= folder->size.count;
    --waiting;
  }
  workspace.size = std::min(workspace.size, Bytes{kept + left});
  return {};
}

std::vector<std::string> unmet_wishes(const ScratchWishes& wishes,
                                      const std::vector<ScratchFolder>& folders) {
  std::vector<std::string> warnings;
  for (const auto& [path, size] : wishes) {
    if (!size) continue;
    const ScratchFolder& holder = *scratch_folder_holding(path, folders);
    if (holder.path != path) {
      warnings.push_back(fmt::format("The size of {} has no effect: it shares the {} of {}.",
                                     quote(path), format_size(holder.size), quote(holder.path)));
    } else if (*size > holder.size) {
      warnings.push_back(
          fmt::format("The size of {} was lowered to {}, the room that the policy has for it.",
                      quote(path), format_size(holder.size)));
    }
  }
  return warnings;
}

}  // namespace

Expected<ScratchPlan> plan_scratch(const PolicySpec& policy,
                                   const std::vector<WantedFolder>& wanted, Bytes shm) {
  const ScratchWishes wishes = merge_wishes(wanted);
  std::vector<ScratchFolder> folders = mounts_of(policy.filesystem).scratch;
  for (ScratchFolder& folder : folders) {
    if (folder.path == shm_folder && shm.count > 0) folder.size = granted_size(shm, folder.size);
    const auto wish = wishes.find(folder.path);
    if (wish != wishes.end() && wish->second)
      folder.size = granted_size(*wish->second, folder.size);
  }

  // The wishes are sorted by path, so a folder comes before those below it.
  const std::size_t policy_count = folders.size();
  for (const auto& [path, size] : wishes) {
    if (scratch_folder_holding(path, folders) != nullptr) continue;
    const auto allowed = check_new_scratch_folder(path, folders);
    if (!allowed) return failure(allowed);
    if (folders.size() == policy_count + max_new_scratch_folders) {
      return fail("forbidden",
                  fmt::format("the container needs more than {} scratch folders of its own",
                              max_new_scratch_folders),
                  "Put some below one folder, or list them in the policy's filesystem.scratch.");
    }
    folders.push_back({.path = path, .owned_by_guest = true});
  }

  const std::span<ScratchFolder> added = std::span(folders).subspan(policy_count);
  if (!added.empty()) {
    ScratchFolder& workspace = *std::ranges::find(folders, workspace_folder, &ScratchFolder::path);
    const auto shared = share_out_workspace(policy.filesystem.workspace, workspace, added, wishes);
    if (!shared) return failure(shared);
  }
  std::vector<std::string> warnings = unmet_wishes(wishes, folders);
  return ScratchPlan{.folders = std::move(folders), .warnings = std::move(warnings)};
}

}  // namespace mayfly::container
