#include "container/sandbox_files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "container/paths.hpp"
#include "plan/scratch_folders.hpp"
#include "sandbox/errors.hpp"

namespace mayfly::container {
namespace {

// A client that unpacks an entry below a link would write wherever the guest has aimed that link.
bool has_entry_below_link(const std::vector<FileEntry>& entries) {
  std::set<std::string> links;
  for (const FileEntry& entry : entries) {
    if (S_ISLNK(entry.mode)) links.insert(entry.path);
  }
  return std::ranges::any_of(entries, [&](const FileEntry& entry) {
    for (std::string folder = parent_of(entry.path); folder != "/"; folder = parent_of(folder)) {
      if (links.contains(folder)) return true;
    }
    return false;
  });
}

}  // namespace

Expected<PathInfo> stat_path(Sandbox& sandbox, const std::string& path,
                             const std::stop_token& stop) {
  auto listing = sandbox.list(path, 0, stop);
  if (!listing) return failure(listing);
  if (listing->size() != 1) return sandbox_lost();
  return PathInfo{std::move(listing->front())};
}

Expected<Tree> read_below(Sandbox& sandbox, const std::string& folder, Bytes limit,
                          const std::stop_token& stop) {
  auto collected =
      sandbox.collect({.folder = folder, .limit = limit, .includes_caches = true}, stop);
  if (!collected) return failure(collected);
  const auto is_special = [](const OmittedFile& file) { return file.reason == "special"; };
  Tree tree;
  tree.is_whole = collected->unlisted == 0 && std::ranges::all_of(collected->omitted, is_special);
  for (CollectedFile& file : collected->files) {
    // The mode comes from the sandbox, so only these three types and the plain permissions pass.
    std::uint32_t type = S_IFREG;
    if (S_ISDIR(file.mode) || S_ISLNK(file.mode)) type = file.mode & S_IFMT;
    if (type != S_IFREG) file.content.clear();
    tree.entries.push_back({.path = path_below(folder, file.path),
                            .mode = type | (file.mode & ACCESSPERMS),
                            .content = std::move(file.content),
                            .link_target = std::move(file.link_target),
                            .modified_seconds = file.modified_seconds});
  }
  if (!has_entry_below_link(tree.entries)) return tree;
  return fail_retryable("file_refused", quote(folder) + " changed while it was read", "Ask again.");
}

Expected<Tree> read_tree(Sandbox& sandbox, const std::string& path, Bytes limit,
                         const std::stop_token& stop) {
  const auto info = stat_path(sandbox, path, stop);
  if (!info) return failure(info);
  FileEntry top{.path = path,
                .mode = info->mode & ACCESSPERMS,
                .modified_seconds = info->modified.time_since_epoch().count()};
  if (S_ISDIR(info->mode)) {
    top.mode |= S_IFDIR;
    auto tree = read_below(sandbox, path, limit, stop);
    if (tree) tree->entries.insert(tree->entries.begin(), std::move(top));
    return tree;
  }
  auto content = sandbox.read_file(path, limit, stop);
  if (!content) return failure(content);
  top.mode |= S_IFREG;
  top.content = std::move(*content);
  Tree tree;
  tree.entries.push_back(std::move(top));
  return tree;
}

Expected<void> write_entries(Sandbox& sandbox, std::span<const FileEntry> entries,
                             const std::stop_token& stop) {
  std::vector<Upload> uploads;
  for (const FileEntry& entry : entries) {
    if (S_ISDIR(entry.mode) && leads_to_scratch(entry.path, sandbox.spec().mounts.scratch))
      continue;
    uploads.push_back({.path = entry.path,
                       .content = entry.content,
                       .placement = wire::FileHeader::atomic,
                       .mode = entry.mode,
                       .link_target = entry.link_target,
                       .modified_seconds = clamp_file_time(entry.modified_seconds)});
  }
  if (uploads.empty()) return {};
  return sandbox.put(uploads, stop);
}

Failure too_much_to_copy(const std::string& path, Bytes limit) {
  return fail("request_too_large",
              fmt::format("{} cannot be copied whole: it passes {} or {} entries, or has a file "
                          "that cannot be read",
                          quote(path), format_size(limit), wire::max_files),
              "Copy less at a time, or raise limits.files in the policy.");
}

}  // namespace mayfly::container
