#include "supervisor/scratch.hpp"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>
#include <string_view>

#include "base/require.hpp"
#include "supervisor/files.hpp"

namespace mayfly::supervisor {
namespace {

constexpr mode_t guest_folder_mode = 0755;
// This bounds the supervisor's memory where a guest has made millions of files.
constexpr std::size_t max_names_at_once = 1024;

struct AdoptedFolder {
  std::string path;  // It has no symbolic link.
  bool owned_by_guest = false;
  dev_t device = 0;
  // What the new tmpfs held: the points of other mounts, and the folders that lead to them.
  std::set<std::string> fixtures{};
};

std::vector<AdoptedFolder>& adopted_folders() {
  static std::vector<AdoptedFolder> folders;
  return folders;
}

// Lists some of the folder's entries that are not known, or all if they are few. Returns an errno.
int list_unknown(const std::string& folder, const std::set<std::string>& known,
                 std::vector<std::string>& paths) {
  paths.clear();
  DIR* stream = opendir(folder.c_str());
  if (stream == nullptr) return errno;
  while (paths.size() < max_names_at_once) {
    const dirent* entry = readdir(stream);
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    const std::string path = folder + "/" + entry->d_name;
    if (name != "." && name != ".." && !known.contains(path)) paths.push_back(path);
  }
  closedir(stream);
  return 0;
}

// Whether the path is a folder of the scratch folder's own tmpfs, and not another mount.
bool is_plain_folder(const AdoptedFolder& scratch, const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return false;
  return S_ISDIR(status.st_mode) && status.st_dev == scratch.device;
}

void find_fixtures(AdoptedFolder& scratch, const std::string& folder) {
  std::vector<std::string> paths;
  if (list_unknown(folder, {}, paths) != 0) return;
  for (const std::string& path : paths) {
    scratch.fixtures.insert(path);
    if (is_plain_folder(scratch, path)) find_fixtures(scratch, path);
  }
}

// A mount that the guest has moved, by renaming a folder above it, cannot be removed. That is an
// error, so nothing that the guest wrote is left unnoticed.
int remove_all_but_fixtures(const AdoptedFolder& scratch, const std::string& folder) {
  std::vector<std::string> paths;
  do {
    if (const int error = list_unknown(folder, scratch.fixtures, paths); error != 0) return error;
    for (const std::string& path : paths) {
      if (const int error = remove_with_contents(path); error != 0) return error;
    }
  } while (!paths.empty());
  return 0;
}

void remove_extended_attributes(const std::string& path) {
  // The kernel lists no more than this.
  static std::array<char, XATTR_LIST_MAX> names;
  const ssize_t size = listxattr(path.c_str(), names.data(), names.size());
  if (size <= 0) return;
  // Each name ends in a NUL.
  for (const char* name = names.data(); name < names.data() + size; name += std::strlen(name) + 1) {
    removexattr(path.c_str(), name);
  }
}

int empty_scratch_folder(const AdoptedFolder& scratch) {
  // The guest may have taken away its own rights to a folder.
  if (scratch.owned_by_guest) chmod(scratch.path.c_str(), guest_folder_mode);
  remove_extended_attributes(scratch.path);
  if (scratch.fixtures.empty()) return empty_folder(scratch.path);
  if (const int error = remove_all_but_fixtures(scratch, scratch.path); error != 0) return error;
  for (const std::string& path : scratch.fixtures) {
    if (!is_plain_folder(scratch, path)) continue;
    chmod(path.c_str(), guest_folder_mode);
    if (const int error = remove_all_but_fixtures(scratch, path); error != 0) return error;
  }
  return 0;
}

}  // namespace

void adopt_scratch_folders(const std::vector<wire::Scratch>& folders) {
  for (const wire::Scratch& folder : folders) {
    // An engine follows the image's links, and mounts the tmpfs where they lead.
    std::array<char, PATH_MAX> path;
    struct stat status {};
    const bool exists =
        realpath(folder.path.c_str(), path.data()) != nullptr && stat(path.data(), &status) == 0;
    require(exists, "reach the scratch folder " + folder.path);
    // runc gives a tmpfs the mode of the image's folder that it covers.
    if (folder.owned_by_guest) chmod(path.data(), guest_folder_mode);

    AdoptedFolder adopted{path.data(), folder.owned_by_guest, status.st_dev};
    find_fixtures(adopted, adopted.path);
    adopted_folders().push_back(std::move(adopted));
  }
  std::ranges::sort(adopted_folders(), {}, &AdoptedFolder::path);
}

int empty_scratch_folders() {
  for (const AdoptedFolder& scratch : adopted_folders()) {
    if (const int error = empty_scratch_folder(scratch); error != 0) return error;
  }
  return 0;
}

wire::Number bytes_in_scratch_folders() {
  wire::Number bytes = 0;
  for (const AdoptedFolder& scratch : adopted_folders()) {
    struct statvfs mount {};
    if (statvfs(scratch.path.c_str(), &mount) != 0) continue;
    bytes += static_cast<wire::Number>((mount.f_blocks - mount.f_bfree) * mount.f_frsize);
  }
  return bytes;
}

}  // namespace mayfly::supervisor
