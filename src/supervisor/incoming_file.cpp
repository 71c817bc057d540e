#include "supervisor/incoming_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <tuple>

#include "base/write_all.hpp"
#include "supervisor/file_details.hpp"
#include "supervisor/files.hpp"

namespace mayfly::supervisor {
namespace {

using wire::FileHeader;

constexpr const char* staged_name = ".mayfly-part";
// The name of a file while a temporary one has its place.
constexpr const char* displaced_name = ".mayfly-aside";
// Where a temporary file goes if its own folder is full.
constexpr const char* overflow_path = "/dev/shm/.mayfly-code";
constexpr mode_t permission_bits = 0777;

// Gives the path of `name` in the folder that holds `path`.
std::string sibling(const std::string& path, const char* name) {
  return path.substr(0, path.rfind('/') + 1) + name;
}

bool lacks_room(const FileHeader& header) {
  struct statvfs folder {};
  if (statvfs(sibling(header.path, ".").c_str(), &folder) != 0) return false;
  return folder.f_bavail * folder.f_frsize < static_cast<std::uint64_t>(header.size);
}

Fd create_file(const std::string& path, int flags) {
  return Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
}

// The owner keeps all rights, so that the folder's files can follow.
int create_folder(const FileHeader& header) {
  const mode_t permissions = (header.mode & permission_bits) | S_IRWXU;
  if (mkdir(header.path.c_str(), permissions) != 0 && errno != EEXIST) return errno;
  if (chmod(header.path.c_str(), permissions) != 0) return errno;
  if (header.metadata.empty()) return 0;
  const Fd folder(open(header.path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder ? write_metadata(folder.get(), header.metadata) : errno;
}

int set_mode_and_time(const FileHeader& header) {
  const char* path = header.path.c_str();
  const timespec modified{.tv_sec = header.modified_seconds, .tv_nsec = 0};
  const std::array times{modified, modified};
  if (utimensat(AT_FDCWD, path, times.data(), AT_SYMLINK_NOFOLLOW) != 0) return errno;
  if (S_ISLNK(header.mode)) return 0;
  return chmod(path, header.mode & ALLPERMS) == 0 ? 0 : errno;
}

}  // namespace

int IncomingFile::create(wire::Id id, const FileHeader& header) {
  abandon(id_);
  id_ = id;
  header_ = header;
  bytes_left_ = header.size;
  if (header.placement == FileHeader::existing) return set_mode_and_time(header);
  if (const int error = make_parents(header.path); error != 0) return error;
  if (S_ISDIR(header.mode)) return create_folder(header);
  if (S_ISLNK(header.mode)) {
    if (header.placement != FileHeader::direct) unlink(header.path.c_str());
    return symlink(header.link_target.c_str(), header.path.c_str()) == 0 ? 0 : errno;
  }
  if (const int error = open_regular_file(); error != 0) return error;
  if (const int error = write_metadata(file_.get(), header.metadata); error != 0) return error;
  if (header.mode != 0) fchmod(file_.get(), header.mode & permission_bits);
  return bytes_left_ == 0 ? finish() : 0;
}

int IncomingFile::open_regular_file() {
  if (header_.placement != FileHeader::direct) return open_staged_file();
  file_ = create_file(header_.path, O_TRUNC);
  return file_ ? 0 : errno;
}

int IncomingFile::open_staged_file() {
  staged_path_ = sibling(header_.path, staged_name);
  unlink(staged_path_.c_str());
  // A command must be able to run in a full workspace, if only to free it. A link takes no room.
  if (header_.placement == FileHeader::temporary && lacks_room(header_) &&
      symlink(overflow_path, staged_path_.c_str()) == 0) {
    unlink(overflow_path);
    file_ = create_file(overflow_path, O_EXCL);
    return file_ ? 0 : errno;
  }
  file_ = create_file(staged_path_, O_EXCL);
  if (!file_) return errno;
  struct stat replaced {};
  if (stat(header_.path.c_str(), &replaced) == 0) {
    fchmod(file_.get(), replaced.st_mode & permission_bits);
  }
  return 0;
}

int IncomingFile::append(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) return errno;
  bytes_left_ -= std::ssize(bytes);
  return bytes_left_ > 0 ? 0 : finish();
}

int IncomingFile::finish() {
  if (header_.modified_seconds != 0) {
    const timespec modified{.tv_sec = header_.modified_seconds, .tv_nsec = 0};
    const std::array times{modified, modified};
    futimens(file_.get(), times.data());
  }
  file_.reset();
  if (staged_path_.empty()) return 0;
  if (header_.placement == FileHeader::temporary) {
    withdraw_temporary();
    temporary_path_ = header_.path;
    std::ignore = rename(header_.path.c_str(), sibling(header_.path, displaced_name).c_str());
  }
  if (rename(staged_path_.c_str(), header_.path.c_str()) != 0) return errno;
  staged_path_.clear();
  return 0;
}

void IncomingFile::abandon(wire::Id id) {
  if (id != id_) return;
  file_.reset();
  if (!staged_path_.empty()) unlink(staged_path_.c_str());
  staged_path_.clear();
}

void IncomingFile::withdraw_temporary() {
  if (temporary_path_.empty()) return;
  unlink(temporary_path_.c_str());
  std::ignore = rename(sibling(temporary_path_, displaced_name).c_str(), temporary_path_.c_str());
  temporary_path_.clear();
}

}  // namespace mayfly::supervisor
