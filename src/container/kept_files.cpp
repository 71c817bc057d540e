#include "container/kept_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "container/blueprint.hpp"
#include "container/paths.hpp"
#include "plan/scratch_folders.hpp"
#include "policy/scratch_paths.hpp"
#include "request/names.hpp"

namespace mayfly::container {
namespace {

constexpr std::int64_t entry_overhead = 256;
constexpr std::uint32_t folder_mode = S_IFDIR | 0755;

}  // namespace

std::int64_t memory_of(const FileEntry& entry) {
  return entry_overhead + 2 * std::ssize(entry.path) + std::ssize(entry.content) +
         std::ssize(entry.link_target);
}

void KeptFiles::erase_tree(const std::string& path) {
  auto next = entries_.lower_bound(path);
  while (next != entries_.end() && next->first.starts_with(path)) {
    if (!is_at_or_below(next->first, path)) {
      ++next;
      continue;
    }
    memory_ -= memory_of(next->second);
    next = entries_.erase(next);
  }
}

void KeptFiles::add(FileEntry entry) {
  if (leads_to_scratch(entry.path, scratch_)) return;
  const std::string parent = parent_of(entry.path);
  const auto known_parent = entries_.find(parent);
  const bool has_parent = known_parent != entries_.end() && S_ISDIR(known_parent->second.mode);
  if (!has_parent && is_in_scratch(parent, scratch_)) {
    add({.path = parent, .mode = folder_mode, .modified_seconds = entry.modified_seconds});
  }

  const auto known = entries_.find(entry.path);
  if (known != entries_.end() && S_ISDIR(known->second.mode) && S_ISDIR(entry.mode)) {
    known->second.mode = entry.mode;
    return;
  }
  erase_tree(entry.path);
  entry.modified_seconds = clamp_file_time(entry.modified_seconds);
  memory_ += memory_of(entry);
  const std::string path = entry.path;
  entries_.emplace(path, std::move(entry));
}

void KeptFiles::clear() {
  entries_.clear();
  partial_folders_.clear();
  memory_ = 0;
}

void KeptFiles::save(Sandbox& sandbox, Bytes limit, const std::stop_token& stop) {
  for (const ScratchFolder& folder : scratch_) {
    // A folder inside another is read with that one.
    if (folder.path == shm_folder || is_in_scratch(parent_of(folder.path), scratch_)) continue;
    auto tree = read_below(sandbox, folder.path, limit, stop);
    if (!tree || !tree->is_whole) partial_folders_.push_back(folder.path);
    if (!tree) continue;
    for (FileEntry& entry : tree->entries) {
      limit.count -= std::ssize(entry.content);
      add(std::move(entry));
    }
  }
}

Expected<void> KeptFiles::restore(Sandbox& sandbox, const std::stop_token& stop) const {
  std::vector<FileEntry> entries;
  for (const auto& [path, entry] : entries_) entries.push_back(entry);
  return write_entries(sandbox, entries, stop);
}

bool KeptFiles::covers(const std::string& path) const {
  return entries_.contains(path) || is_in_scratch(path, scratch_);
}

std::optional<FileEntry> KeptFiles::implied_folder(const std::string& path) const {
  if (!leads_to_scratch(path, scratch_)) return std::nullopt;
  return FileEntry{.path = path, .mode = folder_mode, .modified_seconds = unix_seconds()};
}

// No entry lies below a link, so a path has at most one.
const FileEntry* KeptFiles::link_on(const std::string& path) const {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const auto found = entries_.find(path.substr(0, end));
    if (found != entries_.end() && S_ISLNK(found->second.mode)) return &found->second;
  }
  return nullptr;
}

std::string KeptFiles::follow_links(std::string path) const {
  // Linux follows no more than this in one path.
  constexpr int max_links = 40;
  for (int count = 0; count < max_links && is_sandbox_path(path); ++count) {
    const FileEntry* const link = link_on(path);
    if (link == nullptr) break;
    const std::string origin = link->link_target.starts_with('/') ? "/" : parent_of(link->path);
    path = path_below(origin, link->link_target + path.substr(link->path.size()));
  }
  return path;
}

std::optional<PathInfo> KeptFiles::stat(const std::string& path) const {
  const auto info_of = [this](const FileEntry& entry) {
    const std::chrono::sys_seconds modified{std::chrono::seconds(entry.modified_seconds)};
    return PathInfo{{entry.path, std::ssize(entry.content), entry.mode, modified},
                    S_ISLNK(entry.mode) ? follow_links(entry.path) : ""};
  };
  if (const auto folder = implied_folder(path)) return info_of(*folder);
  const auto found = entries_.find(path);
  if (found == entries_.end()) return std::nullopt;
  return info_of(found->second);
}

Tree KeptFiles::read(const std::string& path, Bytes limit) const {
  Tree tree;
  if (auto folder = implied_folder(path)) tree.entries.push_back(std::move(*folder));
  for (const auto& [kept_path, entry] : entries_) {
    if (!is_at_or_below(kept_path, path)) continue;
    limit.count -= std::ssize(entry.content);
    // The path itself does not count as an entry.
    if (limit.count < 0 || tree.entries.size() > wire::max_files) {
      tree.is_whole = false;
      return tree;
    }
    tree.entries.push_back(entry);
  }
  const bool is_one_file = !tree.entries.empty() && !S_ISDIR(tree.entries.front().mode);
  const auto overlaps = [&](const std::string& folder) {
    return is_at_or_below(path, folder) || is_at_or_below(folder, path);
  };
  tree.is_whole = is_one_file || std::ranges::none_of(partial_folders_, overlaps);
  return tree;
}

}  // namespace mayfly::container
