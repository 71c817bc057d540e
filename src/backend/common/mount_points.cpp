#include "backend/common/mount_points.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/scratch_folders.hpp"
#include "policy/scratch_paths.hpp"

namespace mayfly {
namespace {

// Linux follows no more links than this in one path.
constexpr int max_links_in_path = 40;

void push_parts(std::deque<std::string>& parts, const std::string& path) {
  const auto more = split(path, '/');
  parts.insert(parts.begin(), more.begin(), more.end());
}

Failure no_mount_point(const Image& image, const std::string& path, const std::string& why) {
  return fail("bad_image",
              fmt::format("the image {} has no place for the scratch folder {}: {}", image.name,
                          quote(path), why),
              "Choose another path for the folder, or another image.");
}

// Returns the path without links. `mounted` are the folders that hide parts of the image by then.
Expected<std::string> resolve_in_image(const Image& image, const ImageLookup& look_up,
                                       const std::string& path,
                                       const std::vector<ScratchFolder>& mounted) {
  std::deque<std::string> parts;
  push_parts(parts, path);
  std::filesystem::path reached = "/";
  int links = 0;
  while (!parts.empty()) {
    const std::string part = std::move(parts.front());
    parts.pop_front();
    if (part.empty() || part == ".") continue;
    reached = part == ".." ? reached.parent_path() : reached / part;
    if (is_below_scratch(reached, mounted)) continue;

    const auto entry = look_up(reached);
    if (!entry) return failure(entry);
    if (entry->kind == ImageEntry::Kind::file) {
      return no_mount_point(image, path, quote(reached.string()) + " is a file");
    }
    if (entry->kind != ImageEntry::Kind::link) continue;
    ++links;
    if (links > max_links_in_path) return no_mount_point(image, path, "its links form a loop");
    reached = entry->link_target.starts_with('/') ? "/" : reached.parent_path();
    push_parts(parts, entry->link_target);
  }
  if (const auto problem = scratch_path_problem(reached.string())) {
    return no_mount_point(image, path,
                          fmt::format("it leads to {}, and {}", quote(reached.string()), *problem));
  }
  return reached.string();
}

// The order is otherwise kept, so a link to one of the standard folders does not replace that.
std::vector<ScratchFolder> outermost_first(const Mounts& mounts) {
  std::vector<ScratchFolder> folders = mounts.scratch;
  std::ranges::stable_sort(folders, {}, [&](const ScratchFolder& inner) {
    return std::ranges::count_if(mounts.scratch, [&](const ScratchFolder& outer) {
      return is_at_or_below(inner.path, outer.path);
    });
  });
  return folders;
}

Expected<ImageEntry> entry_on_host(const std::string& path) {
  using Type = std::filesystem::file_type;
  std::error_code error;
  const Type type = std::filesystem::symlink_status(path, error).type();
  if (type == Type::not_found) return ImageEntry{};
  ImageEntry entry{type == Type::directory ? ImageEntry::Kind::folder : ImageEntry::Kind::file};
  if (type == Type::symlink) {
    entry = {ImageEntry::Kind::link, std::filesystem::read_symlink(path, error)};
  }
  if (!error) return entry;
  return fail("bad_image", fmt::format("cannot read {}: {}", printable(path), error.message()),
              "Choose another path for the scratch folder, or another image.");
}

}  // namespace

ImageLookup lookup_in_folder(std::string root) {
  return [root = std::move(root)](const std::string& path) { return entry_on_host(root + path); };
}

Expected<MountPoints> find_mount_points(const SandboxSpec& spec, const ImageLookup& look_up) {
  MountPoints points{.mounts = {.read_only_root = spec.mounts.read_only_root}};
  std::vector<ScratchFolder>& placed = points.mounts.scratch;
  for (ScratchFolder folder : outermost_first(spec.mounts)) {
    // /dev is not the image's.
    if (folder.path != shm_folder) {
      const auto path = resolve_in_image(spec.image, look_up, folder.path, placed);
      if (!path) return failure(path);
      folder.path = *path;
    }
    const bool is_new = std::ranges::count(placed, folder.path, &ScratchFolder::path) == 0;
    if (is_new) placed.push_back(std::move(folder));
  }

  for (const ScratchFolder& folder : placed) {
    if (folder.path == shm_folder || is_below_scratch(folder.path, placed)) continue;
    const auto entry = look_up(folder.path);
    if (!entry) return failure(entry);
    if (entry->kind == ImageEntry::Kind::absent) points.missing.push_back(folder.path);
  }
  return points;
}

}  // namespace mayfly
