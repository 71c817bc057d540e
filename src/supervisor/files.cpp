#include "supervisor/files.hpp"

#include <dirent.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>

namespace mayfly::supervisor {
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

}  // namespace

int make_parents(const std::string& path) {
  for (std::size_t at = 0; (at = path.find('/', at + 1)) != std::string::npos;) {
    const std::string folder = path.substr(0, at);
    if (access(folder.c_str(), F_OK) != 0 && mkdir(folder.c_str(), 0777) != 0) return errno;
  }
  return 0;
}

wire::Number walk(const std::string& folder, wire::Number depth, const Visitor& visit) {
  wire::Number unreached = 0;
  std::size_t entries = 0;
  const std::string top = folder.empty() || folder.ends_with('/') ? folder : folder + "/";
  // Level by level, so that the limits favour what is nearest the top.
  for (std::deque folders{std::pair(top, depth)}; !folders.empty(); folders.pop_front()) {
    const auto& [prefix, levels] = folders.front();
    for (const std::string& name : sorted_names(prefix.empty() ? "/workspace" : prefix)) {
      const std::string path = prefix + name;
      if (++entries > max_entries) return unreached + 1;
      struct stat status {};
      if (path.size() > wire::max_path || lstat(path.c_str(), &status) != 0) {
        ++unreached;
        continue;
      }
      visit(path, status);
      if (!S_ISDIR(status.st_mode) || levels <= 1) continue;
      if ((status.st_mode & S_IXUSR) == 0) chmod(path.c_str(), 0700);
      folders.emplace_back(path + "/", levels - 1);
    }
  }
  return unreached;
}

bool send_file(Link& link, int fd, const wire::FileHeader& header) {
  link.send(wire::Type::file, wire::encode(header));
  std::array<char, wire::chunk_size> bytes;
  for (wire::Number left = header.size; left > 0;) {
    const ssize_t count = read(fd, bytes.data(), std::min<std::size_t>(left, bytes.size()));
    if (count <= 0) return false;
    link.send(wire::Type::file_data, {bytes.data(), static_cast<std::size_t>(count)});
    left -= count;
  }
  return true;
}

}  // namespace mayfly::supervisor
