#include "runner/scratch_copy.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/scratch_folders.hpp"
#include "policy/scratch_paths.hpp"
#include "runner/workspace_copy.hpp"

namespace mayfly {
namespace {

// A supervisor looks at no more than this.
constexpr std::size_t max_entries_in_scratch_folder = 50'000;

Failure cannot_keep(const std::string& why, const std::string& fix) {
  return fail("pause_refused", "a pause cannot keep the files, because " + why, fix);
}

Failure too_large_to_keep(Bytes room) {
  return cannot_keep(
      fmt::format("they need more than the {} that is left for paused files", format_size(room)),
      "Remove files, kill a paused sandbox, or raise --paused-key-size and --paused-total-size.");
}

Failure too_many_to_keep(const std::string& folder) {
  return cannot_keep(fmt::format("{} has more than {} entries, or a path of more than {} bytes",
                                 folder, max_entries_in_scratch_folder, wire::max_path),
                     "Remove some, or pack them into an archive.");
}

Failure outgrows(const std::string& folder) {
  return cannot_keep(
      fmt::format("the hard links and sparse files of {} would not fit it as copies", folder),
      "Remove some, or give that folder more room in the policy.");
}

Failure explain_unkept_file(const std::string& folder, const OmittedFile& file, Bytes room) {
  if (file.reason == "too_large") return too_large_to_keep(room);
  const std::string path = quote(folder + "/" + file.path);
  if (file.reason == "name_not_utf8")
    return cannot_keep(fmt::format("the name {} is not UTF-8", path), "Rename or remove it.");
  return cannot_keep(fmt::format("{} cannot be copied ({})", path, file.reason), "Remove it.");
}

Expected<void> put_in_parts(Sandbox& sandbox, std::span<const Upload> uploads,
                            const std::stop_token& stop) {
  while (!uploads.empty()) {
    const std::size_t count = std::min(uploads.size(), wire::max_files);
    if (auto put = sandbox.put(uploads.first(count), stop); !put) return put;
    uploads = uploads.subspan(count);
  }
  return {};
}

// Writing a plain file sets its time and its usual permissions. Other entries need a second step.
bool is_exact_once_written(const CollectedFile& file) {
  const bool has_special_bits = (file.mode & (S_ISUID | S_ISGID | S_ISVTX)) != 0;
  return S_ISREG(file.mode) && !has_special_bits && file.modified_seconds != 0;
}

}  // namespace

Expected<ScratchCopy> ScratchCopy::take(Sandbox& sandbox, Bytes room, const std::stop_token& stop) {
  const Mounts& mounts = sandbox.spec().mounts;
  if (!mounts.read_only_root) {
    return cannot_keep("the root is writable, and only the scratch folders can be copied",
                       "Use a policy with filesystem.read_only, and add to filesystem.scratch.");
  }
  Bytes content;
  for (const ScratchFolder& folder : mounts.scratch) content.count += folder.size.count;
  const Bounds bounds{room, content, Clock::now() + startup_limit + time_to_collect(content)};
  ScratchCopy copy;
  for (const ScratchFolder& folder : mounts.scratch) {
    // A scratch folder that is inside another is copied as a part of that one.
    if (folder.path == shm_folder || is_below_scratch(folder.path, mounts.scratch)) continue;
    const auto added = copy.add_folder(sandbox, folder.path, bounds, stop);
    if (!added) return failure(added);
  }
  if (const auto fits = copy.check_fits_again(mounts); !fits) return failure(fits);
  return copy;
}

Expected<void> ScratchCopy::add_folder(Sandbox& sandbox, const std::string& folder,
                                       const Bounds& bounds, const std::stop_token& stop) {
  const Bytes room = bounds.room;
  for (std::size_t seen = 0; seen <= max_entries_in_scratch_folder; seen += wire::max_files) {
    if (Clock::now() >= bounds.deadline) {
      return cannot_keep("copying them takes too long", "Remove some, or try again.");
    }
    const Bytes room_left{room.count - size_.count};
    const Bytes content_left{bounds.content.count - content_size_.count};
    auto part = sandbox.collect_part(folder, std::min(room_left, content_left), stop);
    if (!part) return failure(part);
    if (part->unlisted > 0) break;
    for (const OmittedFile& file : part->omitted) {
      if (file.reason == "too_large" && content_left < room_left) return outgrows(folder);
      if (file.reason != "special") return explain_unkept_file(folder, file, room);
    }
    pipes_and_sockets_ += part->omitted.size();
    for (CollectedFile& file : part->files) {
      file.path = folder + "/" + file.path;
      // The runtime makes these folders in every sandbox, and the guest may not own them.
      if (leads_to_scratch(file.path, sandbox.spec().mounts.scratch)) continue;
      content_size_.count += std::ssize(file.content);
      size_.count += std::ssize(file.content) + size_of_names(file);
      snapshot_.files.push_back(std::move(file));
    }
    if (size_ > room) return too_large_to_keep(room);
    const bool was_last = part->files.size() + part->omitted.size() < wire::max_files;
    if (was_last) return {};
  }
  return too_many_to_keep(folder);
}

// Hard links come back as copies, and sparse files in full, so they can outgrow their folder.
Expected<void> ScratchCopy::check_fits_again(const Mounts& mounts) const {
  std::vector<ScratchFolder> innermost_first = mounts.in_mount_order();
  std::ranges::reverse(innermost_first);
  std::map<std::string, std::int64_t> used;
  for (const CollectedFile& file : snapshot_.files) {
    const auto folder = std::ranges::find_if(innermost_first, [&](const ScratchFolder& scratch) {
      return is_at_or_below(file.path, scratch.path);
    });
    used[folder->path] += size_in_workspace(file);
    if (used[folder->path] > folder->size.count) return outgrows(folder->path);
  }
  return {};
}

Expected<void> ScratchCopy::restore(Sandbox& sandbox, const std::stop_token& stop) const {
  std::vector<Upload> uploads = snapshot_.uploads();
  std::vector<Upload> corrections;
  for (std::size_t at = 0; at < uploads.size(); ++at) {
    const CollectedFile& file = snapshot_.files[at];
    uploads[at].modified_seconds = file.modified_seconds;
    // The new sandbox's interpreter may have made a link of the same name.
    if (S_ISLNK(file.mode)) uploads[at].placement = wire::FileHeader::atomic;
    if (is_exact_once_written(file)) continue;
    corrections.push_back({.path = file.path,
                           .placement = wire::FileHeader::existing,
                           .mode = file.mode,
                           .modified_seconds = file.modified_seconds});
  }
  if (auto written = put_in_parts(sandbox, uploads, stop); !written) return written;
  // A folder comes after what is in it, because its mode may lock its owner out.
  std::ranges::reverse(corrections);
  return put_in_parts(sandbox, corrections, stop);
}

}  // namespace mayfly
