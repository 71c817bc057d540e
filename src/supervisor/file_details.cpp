#include "supervisor/file_details.hpp"

#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "wire/metadata.hpp"

namespace mayfly::supervisor {
namespace {

// Gives the names of the attributes that are metadata, or nothing if there are too many to list.
std::optional<wire::Texts> metadata_names(const std::string& path) {
  static std::array<char, XATTR_LIST_MAX> buffer;
  const ssize_t size = listxattr(path.c_str(), buffer.data(), buffer.size());
  if (size < 0 && (errno == E2BIG || errno == ERANGE)) return std::nullopt;
  wire::Texts names;
  // Each name ends in a NUL.
  for (ssize_t at = 0; at < size;) {
    const std::string_view name = buffer.data() + at;
    if (name.starts_with(wire::metadata_prefix) && name != wire::metadata_prefix) {
      names.emplace_back(name);
    }
    at += std::ssize(name) + 1;
  }
  return names;
}

int set_metadata_attributes(int fd, const wire::Texts& metadata) {
  for (std::size_t at = 0; at + 1 < metadata.size(); at += 2) {
    const std::string name = std::string(wire::metadata_prefix) + metadata[at];
    const std::string& value = metadata[at + 1];
    if (fsetxattr(fd, name.c_str(), value.data(), value.size(), 0) != 0) return errno;
  }
  return 0;
}

void describe_link_target(const std::string& path, wire::Entry& entry) {
  std::array<char, PATH_MAX> target;
  struct stat status {};
  if (realpath(path.c_str(), target.data()) == nullptr || stat(target.data(), &status) != 0) return;
  entry.link_target = target.data();
  entry.target_mode = status.st_mode;
}

}  // namespace

bool read_metadata(const std::string& path, wire::Texts& metadata) {
  const std::optional<wire::Texts> names = metadata_names(path);
  if (!names) return false;
  wire::Texts found;
  std::size_t total_size = 0;
  std::array<char, wire::max_metadata_size> value;
  for (const std::string& name : *names) {
    const ssize_t size = getxattr(path.c_str(), name.c_str(), value.data(), value.size());
    if (size < 0 && errno == ERANGE) return false;
    if (size < 0) continue;
    total_size += name.size() + static_cast<std::size_t>(size);
    if (total_size > wire::max_metadata_size) return false;
    found.push_back(name.substr(wire::metadata_prefix.size()));
    found.emplace_back(value.data(), static_cast<std::size_t>(size));
  }
  metadata = std::move(found);
  return true;
}

int write_metadata(int fd, const wire::Texts& metadata) {
  if (metadata.empty()) return 0;
  struct stat status {};
  if (fstat(fd, &status) != 0) return errno;
  // Setting an attribute takes the right to write, even on a descriptor that is open for writing.
  const bool is_read_only = (status.st_mode & S_IWUSR) == 0;
  if (is_read_only) fchmod(fd, status.st_mode | S_IWUSR);
  const int error = set_metadata_attributes(fd, metadata);
  if (is_read_only) fchmod(fd, status.st_mode);
  return error;
}

bool describe_entry(const std::string& path, const struct stat& status, wire::Entry& entry) {
  entry.size = status.st_size;
  entry.mode = status.st_mode;
  entry.modified_seconds = std::max<wire::Number>(status.st_mtim.tv_sec, 0);
  if (S_ISLNK(status.st_mode)) describe_link_target(path, entry);
  return read_metadata(path, entry.metadata);
}

}  // namespace mayfly::supervisor
