#include "guest/workspace.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>

namespace mayfly::guest {
namespace {

// Bounds the supervisor's time and memory where a guest made files by the million.
constexpr std::size_t max_entries = 50'000;

std::vector<std::string> sorted_names(const std::string& folder) {
  std::vector<std::string> names;
  DIR* stream = opendir(folder.c_str());
  if (stream == nullptr && chmod(folder.c_str(), 0700) == 0) stream = opendir(folder.c_str());
  if (stream == nullptr) return names;
  for (const dirent* entry = nullptr;
       names.size() <= max_entries && (entry = readdir(stream)) != nullptr;) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && name != "__pycache__") names.emplace_back(name);
  }
  closedir(stream);
  std::ranges::sort(names);
  return names;
}

bool send_file(Link& link, const std::string& path, const struct stat& status) {
  if ((status.st_mode & S_IRUSR) == 0) chmod(path.c_str(), 0400);
  const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file) return false;
  link.send(wire::Type::file, wire::encode(wire::FileHeader{path, status.st_size}));
  std::array<char, wire::chunk_size> bytes;
  for (off_t left = status.st_size; left > 0;) {
    const ssize_t count = read(file.get(), bytes.data(), std::min<std::size_t>(left, bytes.size()));
    if (count <= 0) _exit(1);
    link.send(wire::Type::file_data, {bytes.data(), static_cast<std::size_t>(count)});
    left -= count;
  }
  return true;
}

}  // namespace

int Workspace::create(const wire::FileHeader& header) {
  incoming_path_ = header.path;
  incoming_left_ = header.size;
  for (std::size_t at = 0; (at = header.path.find('/', at + 1)) != std::string::npos;) {
    if (mkdir(header.path.substr(0, at).c_str(), 0777) != 0 && errno != EEXIST) return errno;
  }
  incoming_.reset(open(header.path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  return incoming_ ? append({}) : errno;
}

int Workspace::append(std::string_view bytes) {
  if (!write_all(incoming_.get(), bytes)) return errno;
  incoming_left_ -= std::ssize(bytes);
  if (incoming_left_ <= 0) incoming_.reset();
  return 0;
}

wire::Number Workspace::walk(const Visitor& visit) const {
  wire::Number unreached = 0;
  std::size_t entries = 0;
  // Level by level, so that the limits favour what is nearest the top.
  for (std::deque<std::string> folders{""}; !folders.empty(); folders.pop_front()) {
    const std::string& prefix = folders.front();
    for (const std::string& name : sorted_names(prefix.empty() ? "/workspace" : prefix)) {
      const std::string path = prefix + name;
      if (path == code_file_) continue;
      if (++entries > max_entries) return unreached + 1;
      struct stat status {};
      if (path.size() > wire::max_path || lstat(path.c_str(), &status) != 0) {
        ++unreached;
      } else if (S_ISDIR(status.st_mode)) {
        if ((status.st_mode & S_IXUSR) == 0) chmod(path.c_str(), 0700);
        folders.push_back(path + "/");
      } else if (S_ISREG(status.st_mode)) {
        visit(path, status);
      }
    }
  }
  return unreached;
}

void Workspace::snapshot(const std::string& code_file) {
  code_file_ = code_file;
  walk([&](const std::string& path, struct stat& status) {
    // File times tick coarsely. Set back a little, a time differs after any later write.
    --status.st_mtim.tv_sec;
    const std::array<timespec, 2> times{status.st_atim, status.st_mtim};
    utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
    before_[path] = {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  });
}

void Workspace::send_changes(Link& link, wire::Number byte_limit) {
  std::size_t sent = 0;
  std::size_t omitted = 0;
  wire::Number unlisted = 0;
  const wire::Number unreached = walk([&](const std::string& path, struct stat& status) {
    const Stamp now{status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    if (const auto old = before_.find(path); old != before_.end() && old->second == now) return;
    const char* reason = sent == wire::max_files          ? "too_many"
                         : status.st_size > byte_limit    ? "too_large"
                         : !send_file(link, path, status) ? "unreadable"
                                                          : nullptr;
    if (reason == nullptr) {
      ++sent;
      byte_limit -= status.st_size;
    } else if (omitted++ < wire::max_files) {
      link.send(wire::Type::omitted, wire::encode(wire::Omitted{path, status.st_size, reason}));
    } else {
      ++unlisted;
    }
  });
  link.send(wire::Type::done, wire::encode(wire::Count{unlisted + unreached}));
}

}  // namespace mayfly::guest
