#include "supervisor/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>

#include "wire/frames.hpp"

namespace mayfly::supervisor {
namespace {

// This bounds the supervisor's time and memory where a guest has made millions of files.
constexpr std::size_t max_entries = 50'000;
// Each level holds a descriptor while it is being emptied.
constexpr int max_removal_depth = 512;

bool is_dot_entry(std::string_view name) { return name == "." || name == ".."; }

// The other permissions stay, because a session goes on using the folder.
bool make_listable(const std::string& folder) {
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0) return false;
  return chmod(folder.c_str(), (status.st_mode & ALLPERMS) | S_IRUSR | S_IXUSR) == 0;
}

std::vector<std::string> sorted_names(const std::string& folder, Caches caches) {
  std::vector<std::string> names;
  DIR* stream = opendir(folder.c_str());
  if (stream == nullptr && make_listable(folder)) stream = opendir(folder.c_str());
  if (stream == nullptr) return names;
  while (names.size() <= max_entries) {
    const dirent* entry = readdir(stream);
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    const bool is_skipped = caches == Caches::skip && name == "__pycache__";
    if (!is_dot_entry(name) && !is_skipped) names.emplace_back(name);
  }
  closedir(stream);
  std::ranges::sort(names);
  return names;
}

int empty_folder_at(int parent, const char* name, int levels_left);

int remove_at(int folder, const char* name, int levels_left) {
  if (unlinkat(folder, name, 0) == 0) return 0;
  if (errno != EISDIR) return errno;
  if (levels_left == 0) return ELOOP;
  fchmodat(folder, name, 0700, 0);
  if (const int error = empty_folder_at(folder, name, levels_left - 1); error != 0) return error;
  return unlinkat(folder, name, AT_REMOVEDIR) == 0 ? 0 : errno;
}

int empty_folder_at(int parent, const char* name, int levels_left) {
  const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  DIR* stream = folder >= 0 ? fdopendir(folder) : nullptr;
  if (stream == nullptr) return errno;
  int error = 0;
  // A listing can skip entries while others are being removed, so it is repeated until it is empty.
  bool found_any = true;
  while (found_any && error == 0) {
    found_any = false;
    rewinddir(stream);
    while (const dirent* entry = readdir(stream)) {
      if (is_dot_entry(entry->d_name)) continue;
      found_any = true;
      error = remove_at(folder, entry->d_name, levels_left);
      if (error != 0) break;
    }
  }
  closedir(stream);
  return error;
}

}  // namespace

int make_parents(const std::string& path) {
  std::size_t slash = path.find('/', 1);
  while (slash != std::string::npos) {
    const std::string folder = path.substr(0, slash);
    if (access(folder.c_str(), F_OK) != 0 && mkdir(folder.c_str(), 0777) != 0) return errno;
    slash = path.find('/', slash + 1);
  }
  return 0;
}

wire::Number walk(const std::string& folder, wire::Number depth, const Visitor& visit,
                  Caches caches) {
  struct Pending {
    std::string prefix;
    wire::Number levels;
  };
  const std::string top = folder.empty() || folder.ends_with('/') ? folder : folder + "/";
  // The walk goes level by level, so that the limits favour what is nearest to the top.
  std::deque<Pending> folders{{top, depth}};
  wire::Number unreached = 0;
  std::size_t entries = 0;
  while (!folders.empty()) {
    const Pending current = std::move(folders.front());
    folders.pop_front();
    for (const std::string& name :
         sorted_names(current.prefix.empty() ? "/workspace" : current.prefix, caches)) {
      ++entries;
      if (entries > max_entries) return unreached + 1;
      const std::string path = current.prefix + name;
      struct stat status {};
      if (path.size() > wire::max_path || lstat(path.c_str(), &status) != 0) {
        ++unreached;
        continue;
      }
      visit(path, status);
      if (!S_ISDIR(status.st_mode) || current.levels <= 1) continue;
      if ((status.st_mode & S_IXUSR) == 0) make_listable(path);
      folders.push_back({path + "/", current.levels - 1});
    }
  }
  return unreached;
}

int remove_with_contents(const std::string& path) {
  return remove_at(AT_FDCWD, path.c_str(), max_removal_depth + 1);
}

int empty_folder(const std::string& path) {
  return empty_folder_at(AT_FDCWD, path.c_str(), max_removal_depth);
}

}  // namespace mayfly::supervisor
