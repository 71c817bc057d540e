#include "runner/workspace_copy.hpp"

#include <algorithm>
#include <iterator>

#include "base/text.hpp"
#include "request/limits.hpp"
#include "sandbox/errors.hpp"

namespace mayfly {
namespace {

constexpr std::int64_t room_for_names = 16 * mib;
// About what an entry costs, beside the bytes of its content and its names.
constexpr std::int64_t entry_overhead = 200;
constexpr std::int64_t text_overhead = sizeof(std::string);
// A supervisor looks at 50,000 entries. All may be new and as many may be gone, and this is room
// for those if their names are of a usual length.
constexpr std::int64_t room_for_new_names = 2 * room_for_names;
constexpr std::size_t max_named_omissions = 5;

template <class T>
void move_to_end(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
}

std::int64_t size_of_all_names(const CollectedFiles& part) {
  std::int64_t size = 0;
  for (const CollectedFile& file : part.files) size += size_of_names(file);
  for (const OmittedFile& file : part.omitted) size += std::ssize(file.path) + entry_overhead;
  for (const std::string& path : part.removed) size += std::ssize(path) + entry_overhead;
  return size;
}

}  // namespace

// A link's target takes a page of its own unless it is short.
std::int64_t size_in_workspace(const CollectedFile& file) {
  constexpr std::size_t max_inline_target = 127;
  const bool has_long_target = file.link_target.size() > max_inline_target;
  return size_in_pages(has_long_target ? file.link_target : file.content);
}

std::int64_t size_of_names(const CollectedFile& file) {
  std::int64_t size = std::ssize(file.path) + std::ssize(file.link_target) + entry_overhead;
  for (const std::string& text : file.metadata) size += std::ssize(text) + text_overhead;
  return size;
}

Expected<CollectedFiles> WorkspaceCopy::fetch_news(Sandbox& sandbox,
                                                   const std::stop_token& stop) const {
  CollectedFiles news;
  Bytes room = workspace_size_;
  const Deadline deadline = Clock::now() + startup_limit + time_to_collect(workspace_size_);
  std::int64_t names = 0;
  while (names <= room_for_new_names && Clock::now() < deadline) {
    auto part = sandbox.collect_news(room, stop);
    if (!part) return part;
    for (const CollectedFile& file : part->files) room.count -= std::ssize(file.content);
    names += size_of_all_names(*part);
    const std::size_t count = part->files.size() + part->omitted.size() + part->removed.size();
    move_to_end(part->files, news.files);
    move_to_end(part->omitted, news.omitted);
    move_to_end(part->removed, news.removed);
    news.unlisted = part->unlisted;
    if (count < wire::max_files) return news;
  }
  return sandbox_lost();
}

Expected<void> WorkspaceCopy::update(Sandbox& sandbox, const std::stop_token& stop) {
  auto news = fetch_news(sandbox, stop);
  if (!news) {
    sandbox.abandon();
    return failure(news);
  }
  // All that is outdated goes first, to make room.
  for (const std::string& path : news->removed) erase(path);
  for (const OmittedFile& file : news->omitted) erase(file.path);
  for (const CollectedFile& file : news->files) erase(file.path);
  lacks_unnamed_entries_ = news->unlisted > 0;
  for (CollectedFile& file : news->files) insert({.file = std::move(file)});
  for (OmittedFile& file : news->omitted) {
    insert({.file = {.path = std::move(file.path)}, .is_omitted = true});
  }
  return {};
}

void WorkspaceCopy::add(const std::vector<File>& files) {
  for (const File& file : files) insert({.file = {.path = file.path, .content = file.content}});
}

// Hard links and sparse files can add up to more than a workspace holds.
void WorkspaceCopy::insert(Entry entry) {
  const std::string path = entry.file.path;
  erase(path);
  if (content_size_ + size_in_workspace(entry.file) > workspace_size_.count) {
    entry = {.file = {.path = path}, .is_omitted = true};
  }
  if (names_size_ + size_of_names(entry.file) > room_for_names) {
    has_dropped_entries_ = true;
    return;
  }
  content_size_ += size_in_workspace(entry.file);
  names_size_ += size_of_names(entry.file);
  entries_.emplace(path, std::move(entry));
}

void WorkspaceCopy::erase(const std::string& path) {
  const auto erased = entries_.extract(path);
  if (!erased) return;
  content_size_ -= size_in_workspace(erased.mapped().file);
  names_size_ -= size_of_names(erased.mapped().file);
}

Expected<void> WorkspaceCopy::restore(Sandbox& sandbox, const std::stop_token& stop) {
  std::vector<Upload> uploads;
  std::vector<std::string> omitted;
  for (const auto& [path, entry] : entries_) {
    const CollectedFile& file = entry.file;
    if (entry.is_omitted) {
      omitted.push_back(path);
      continue;
    }
    uploads.push_back({.path = path,
                       .content = file.content,
                       .mode = file.mode,
                       .link_target = file.link_target,
                       .modified_seconds = file.modified_seconds});
  }
  if (auto restored = sandbox.restore(uploads, stop); !restored) return restored;
  for (const std::string& path : omitted) erase(path);
  has_dropped_entries_ = false;
  return {};
}

std::string WorkspaceCopy::describe_omissions() const {
  std::vector<std::string> names;
  bool lacks_more = lacks_unnamed_entries_ || has_dropped_entries_;
  for (const auto& [path, entry] : entries_) {
    if (!entry.is_omitted) continue;
    if (names.size() < max_named_omissions) {
      names.push_back(quote(path));
    } else {
      lacks_more = true;
    }
  }
  if (lacks_more) names.emplace_back("entries that are too many to name");
  if (names.empty()) return "";
  return "the restart could not keep these, because they are too large, too many or no plain "
         "files: " +
         join(names);
}

}  // namespace mayfly
