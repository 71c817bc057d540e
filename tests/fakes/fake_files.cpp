#include "fakes/fake_files.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace mayfly {
namespace {

using wire::Access;
using wire::Type;

std::string absolute(const std::string& path) {
  if (path.empty()) return "/workspace";
  return path.starts_with('/') ? path : "/workspace/" + path;
}

bool is_within(const std::string& path, const std::string& folder) {
  return path == folder || path.starts_with(folder + "/");
}

bool is_writable(const std::string& path) {
  return is_within(path, "/workspace") || is_within(path, "/home/user") || is_within(path, "/tmp");
}

void send_file(const std::string& name, const std::string& content, const FakeFiles::Send& send) {
  send(Type::file, wire::encode(wire::FileHeader{name, std::ssize(content)}));
  for (std::size_t at = 0; at < content.size(); at += wire::chunk_size) {
    send(Type::file_data, content.substr(at, wire::chunk_size));
  }
}

}  // namespace

void FakeFiles::add_parents(const std::string& path) {
  for (std::size_t at = 1; at < path.size(); ++at) {
    if (path[at] == '/') folders_.insert(path.substr(0, at));
  }
}

int FakeFiles::write(const std::string& path, std::string content) {
  const std::lock_guard lock(mutex_);
  if (!is_writable(absolute(path))) return EROFS;
  if (folders_.contains(absolute(path))) return EISDIR;
  add_parents(absolute(path));
  files_[absolute(path)] = std::move(content);
  return 0;
}

std::string FakeFiles::read(const std::string& path) const {
  const std::lock_guard lock(mutex_);
  const auto found = files_.find(absolute(path));
  return found == files_.end() ? "" : found->second;
}

void FakeFiles::remove(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const std::string top = absolute(path);
  std::erase_if(files_, [&](const auto& file) { return is_within(file.first, top); });
  std::erase_if(folders_, [&](const std::string& folder) { return is_within(folder, top); });
}

FakeFiles::Contents FakeFiles::workspace() const {
  const std::lock_guard lock(mutex_);
  const std::string prefix = "/workspace/";
  Contents contents;
  for (const auto& [path, content] : files_) {
    if (path.starts_with(prefix)) contents[path.substr(prefix.size())] = content;
  }
  return contents;
}

int FakeFiles::get(const Access& access, const Send& send) const {
  const std::string path = absolute(access.path);
  if (folders_.contains(path)) return EISDIR;
  if (std::ssize(files_.at(path)) > access.limit) return EFBIG;
  send_file("file", files_.at(path), send);
  return 0;
}

int FakeFiles::list(const Access& access, const Send& send) const {
  const std::string top = absolute(access.path);
  std::map<std::string, wire::Entry> entries;
  for (const std::string& folder : folders_) entries[folder] = {"", 0, S_IFDIR | 0755};
  for (const auto& [path, content] : files_)
    entries[path] = {"", std::ssize(content), S_IFREG | 0644};
  const bool only_itself = access.limit == 0 || files_.contains(top);
  for (auto& [path, entry] : entries) {
    if (!is_within(path, top)) continue;
    const std::string below = path.substr(top.size());
    const auto depth = std::ranges::count(below, '/');
    if (only_itself ? depth > 0 : depth == 0 || depth > access.limit) continue;
    entry.path = access.path.empty() && depth > 0 ? below.substr(1) : access.path + below;
    send(Type::entry, wire::encode(entry));
  }
  return 0;
}

// It sends every file in one part, and no folders.
int FakeFiles::get_part(const Access& access, const Send& send) const {
  wire::Number room = access.limit;
  for (const auto& [path, content] : files_) {
    if (!is_within(path, access.path)) continue;
    const std::string name = path.substr(access.path.size() + 1);
    room -= std::ssize(content);
    if (room < 0) {
      send(Type::omitted, wire::encode(wire::Omitted{name, std::ssize(content), "too_large"}));
    } else {
      send_file(name, content, send);
    }
  }
  send(Type::done, wire::encode(wire::Count{}));
  return 0;
}

int FakeFiles::move(const std::string& from, const std::string& to) {
  Contents moved;
  for (const auto& [path, content] : files_) {
    if (is_within(path, from)) moved[to + path.substr(from.size())] = content;
  }
  if (!is_writable(to)) return EROFS;
  if (folders_.contains(from)) add_parents(to + "/");
  remove(from);
  for (const auto& [path, content] : moved) write(path, content);
  return 0;
}

int FakeFiles::serve(const Access& access, const Send& send) {
  const std::lock_guard lock(mutex_);
  if (access.kind == Access::get_news) {
    send_changes(std::exchange(host_copy_, workspace()), {.changes_limit = access.limit}, send);
    return 0;
  }
  if (access.kind == Access::get_usage) {
    wire::Usage usage;
    for (const auto& [name, content] : files_) usage.disk_used += std::ssize(content);
    send(Type::usage, wire::encode(usage));
    return 0;
  }
  // A fake watcher never sees an event.
  if (access.kind == Access::await_events) return 0;
  if (access.kind == Access::restore) host_copy_ = workspace();
  const std::string path = absolute(access.path);
  const bool exists = files_.contains(path) || folders_.contains(path);
  if (access.kind == Access::make_folder && exists) return EEXIST;
  if (access.kind != Access::make_folder && !exists) return ENOENT;
  const bool needs_folder =
      access.kind == Access::watch || (access.kind == Access::describe && access.limit > 0);
  if (needs_folder && !folders_.contains(path)) return ENOTDIR;
  int error = 0;
  if (access.kind == Access::get) error = get(access, send);
  if (access.kind == Access::list || access.kind == Access::describe) error = list(access, send);
  if (access.kind == Access::remove) remove(path);
  if (access.kind == Access::make_folder) add_parents(path + "/");
  if (access.kind == Access::move) error = move(path, absolute(access.target));
  if (access.kind == Access::reset) files_.clear();
  if (access.kind == Access::get_part) return get_part(access, send);
  if (access.kind == Access::get_tree) {
    for (const auto& [name, content] : files_) {
      if (is_within(name, path)) send_file(name.substr(path.size() + 1), content, send);
    }
  }
  if (error == 0) send(Type::done, wire::encode(wire::Count{}));
  return error;
}

void FakeFiles::send_changes(const Contents& before, const wire::Begin& settings,
                             const Send& send) const {
  const Contents after = workspace();
  wire::Number room = settings.changes_limit;
  for (const auto& [path, content] : after) {
    if (before.contains(path) && before.at(path) == content) continue;
    if (std::ssize(content) > room) {
      send(Type::omitted, wire::encode(wire::Omitted{path, std::ssize(content), "too_large"}));
      continue;
    }
    room -= std::ssize(content);
    send_file(path, content, send);
  }
  for (const auto& [path, content] : before) {
    if (!after.contains(path)) send(Type::removed, path);
  }
  send(Type::done, wire::encode(wire::Count{}));
}

}  // namespace mayfly
