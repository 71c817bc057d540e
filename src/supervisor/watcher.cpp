#include "supervisor/watcher.hpp"

#include <dirent.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <cerrno>

#include "supervisor/file_details.hpp"

namespace mayfly::supervisor {
namespace {

using wire::FileEvent;

constexpr const char* watched_top = ".";

std::string path_in(const std::string& folder, std::string_view name) {
  return folder == watched_top ? std::string(name) : folder + "/" + std::string(name);
}

// A rename is `renamed` under the old name, and `created` under the new one.
std::optional<FileEvent::Kind> kind_of_event(std::uint32_t mask) {
  if ((mask & (IN_CREATE | IN_MOVED_TO)) != 0) return FileEvent::created;
  if ((mask & IN_MODIFY) != 0) return FileEvent::written;
  if ((mask & (IN_DELETE | IN_DELETE_SELF)) != 0) return FileEvent::removed;
  if ((mask & (IN_MOVED_FROM | IN_MOVE_SELF)) != 0) return FileEvent::renamed;
  if ((mask & IN_ATTRIB) != 0) return FileEvent::attributes_changed;
  return std::nullopt;
}

// After these, whatever has the path is another entry.
bool takes_entry_away(FileEvent::Kind kind) {
  return kind == FileEvent::removed || kind == FileEvent::renamed;
}

}  // namespace

Watcher::Watcher(Inotify& inotify, wire::Access request)
    : inotify_(inotify), request_(std::move(request)) {
  watch_tree(watched_top, Contents::known);
}

void Watcher::take(const Inotify::Event& event) {
  if ((event.mask & IN_Q_OVERFLOW) != 0) fail(watched_top, ENOBUFS);
  const auto folder = folders_.find(event.watch);
  if (folder == folders_.end()) return;
  if ((event.mask & IN_IGNORED) != 0) {
    inotify_.release(event.watch);
    folders_.erase(folder);
    return;
  }
  if (event.name.empty()) {
    // Any other folder's own event also comes from the folder above it.
    if (folder->second == watched_top) take_for_top(event);
    return;
  }
  const std::string path = path_in(folder->second, event.name);
  if (const auto kind = kind_of_event(event.mask)) report(*kind, path);
  if (request_.is_recursive && (event.mask & IN_ISDIR) != 0) follow_folder(event, path);
}

void Watcher::take_as(const Inotify::Event& event, const Kinds& kinds) {
  const auto folder = folders_.find(event.watch);
  if (folder == folders_.end()) return;
  const std::string path = path_in(folder->second, event.name);
  for (const FileEvent::Kind kind : kinds) report(kind, path);
}

void Watcher::take_for_top(const Inotify::Event& event) {
  const auto kind = kind_of_event(event.mask);
  if (!kind) return;
  report(*kind, watched_top);
  if (takes_entry_away(*kind)) release_all();
}

void Watcher::follow_folder(const Inotify::Event& event, const std::string& path) {
  if ((event.mask & IN_MOVED_FROM) != 0) set_aside(path, event.cookie);
  if ((event.mask & IN_MOVED_TO) != 0 && event.cookie == moving_cookie_) bring_back(path);
  if ((event.mask & (IN_CREATE | IN_MOVED_TO)) != 0) watch_tree(path, Contents::report);
}

// The watches stay in the kernel, so that a rename within the tree loses none of their events.
void Watcher::set_aside(const std::string& path, std::uint32_t cookie) {
  release(moving_);
  moving_cookie_ = cookie;
  const std::string prefix = path + "/";
  for (const auto& [watch, folder] : folders_) {
    if (folder == path || folder.starts_with(prefix)) moving_[watch] = folder.substr(path.size());
  }
  for (const auto& [watch, rest] : moving_) folders_.erase(watch);
}

void Watcher::bring_back(const std::string& path) {
  for (const auto& [watch, rest] : moving_) {
    const bool is_new = folders_.try_emplace(watch, path + rest).second;
    if (!is_new) inotify_.release(watch);
  }
  moving_.clear();
}

// A folder is watched before it is read, so that an entry can be reported twice but never missed.
void Watcher::watch_tree(const std::string& top, Contents contents) {
  // No second half will come for an earlier rename, and its folders must not count as watched.
  release(moving_);
  std::vector<std::string> pending{top};
  while (!pending.empty() && !fault_) {
    const std::string path = std::move(pending.back());
    pending.pop_back();
    const std::optional<int> watch = add_watch(path);
    if (!watch) continue;
    const bool is_new = folders_.insert_or_assign(*watch, path).second;
    if (!is_new) inotify_.release(*watch);
    if (inotify_.size() > wire::max_watched_folders) fail(path, EDQUOT);
    if (fault_ || !request_.is_recursive) return;
    for (std::string& folder : scan(path, is_new ? contents : Contents::known)) {
      pending.push_back(std::move(folder));
    }
  }
}

std::optional<int> Watcher::add_watch(const std::string& path) {
  if (path.size() > wire::max_path) {
    fail(path, ENAMETOOLONG);
    return std::nullopt;
  }
  const bool is_top = path == watched_top;
  const int watch =
      inotify_.add(full_path(path), is_top ? Inotify::Links::follow : Inotify::Links::refuse);
  if (watch >= 0) return watch;
  const bool is_gone = watch == -ENOENT || watch == -ENOTDIR;
  if (is_top || !is_gone) fail(path, -watch);
  return std::nullopt;
}

std::vector<std::string> Watcher::scan(const std::string& folder, Contents contents) {
  std::vector<std::string> folders;
  DIR* stream = opendir(full_path(folder).c_str());
  if (stream == nullptr) {
    if (errno != ENOENT && errno != ENOTDIR) fail(folder, errno);
    return folders;
  }
  // One folder more than the limit is enough to fail the watcher.
  while (!fault_ && folders.size() <= wire::max_watched_folders) {
    const dirent* entry = readdir(stream);
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == ".." || is_reserved_name(name)) continue;
    const std::string path = path_in(folder, name);
    struct stat status {};
    if (lstat(full_path(path).c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode)) folders.push_back(path);
    if (contents == Contents::known) continue;
    report(FileEvent::created, path);
    if (S_ISREG(status.st_mode) && status.st_size > 0) report(FileEvent::written, path);
  }
  closedir(stream);
  return folders;
}

void Watcher::release(Folders& folders) {
  for (const auto& [watch, path] : folders) inotify_.release(watch);
  folders.clear();
}

void Watcher::release_all() {
  release(folders_);
  release(moving_);
}

void Watcher::report(FileEvent::Kind kind, const std::string& path) {
  if (path.size() > wire::max_path) fail(path, ENAMETOOLONG);
  if (fault_) return;
  FileEvent event{.kind = kind, .entry = {.path = path}};
  if (request_.describes_entries && !takes_entry_away(kind)) {
    const std::string file = full_path(path);
    struct stat status {};
    const bool is_described =
        lstat(file.c_str(), &status) == 0 && describe_entry(file, status, event.entry);
    if (!is_described) event.entry = {.path = path};
  }
  if (!events_.add(event)) fail(path, ENOBUFS);
}

void Watcher::fail(const std::string& path, int error) {
  if (fault_) return;
  fault_ = wire::Fault{.name = full_path(path), .error = error};
  events_ = EventQueue();
  release_all();
}

std::string Watcher::full_path(const std::string& path) const {
  return path == watched_top ? request_.path : request_.path + "/" + path;
}

}  // namespace mayfly::supervisor
