#include "supervisor/incoming_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <cstdio>
#include <tuple>

#include "base/write_all.hpp"
#include "supervisor/files.hpp"

namespace mayfly::supervisor {
namespace {

std::string beside(const std::string& path, const char* name) {
  return path.substr(0, path.rfind('/') + 1) + name;
}

constexpr const char* set_aside = ".mayfly-aside";
constexpr const char* overflow = "/dev/shm/.mayfly-code";

}  // namespace

int IncomingFile::create(const wire::FileHeader& header, bool carefully) {
  header_ = header;
  if (const int error = make_parents(header.path); error != 0) return error;
  if (carefully) partial_ = beside(header.path, ".mayfly-part");
  if (carefully) unlink(partial_.c_str());
  // A command must be able to run in a full workspace, if only to free it. A link takes no room.
  if (struct statvfs room{};
      header.temporary && statvfs(beside(header.path, ".").c_str(), &room) == 0 &&
      room.f_bavail * room.f_frsize < static_cast<std::uint64_t>(header.size) &&
      symlink(overflow, partial_.c_str()) == 0) {
    unlink(overflow);
    file_.reset(open(overflow, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    return file_ ? append({}) : errno;
  }
  file_.reset(open((carefully ? partial_ : header.path).c_str(),
                   O_WRONLY | O_CREAT | (carefully ? O_EXCL : O_TRUNC) | O_CLOEXEC, 0666));
  if (!file_) return errno;
  if (struct stat old{}; carefully && stat(header.path.c_str(), &old) == 0)
    fchmod(file_.get(), old.st_mode & 0777U);
  return append({});
}

int IncomingFile::append(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) return errno;
  header_.size -= std::ssize(bytes);
  if (header_.size > 0) return 0;
  file_.reset();
  if (partial_.empty()) return 0;
  if (header_.temporary) {
    temporary_ = header_.path;
    std::ignore = rename(temporary_.c_str(), beside(temporary_, set_aside).c_str());
  }
  if (rename(partial_.c_str(), header_.path.c_str()) != 0) return errno;
  partial_.clear();
  return 0;
}

void IncomingFile::withdraw_temporary() {
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  std::ignore = rename(beside(temporary_, set_aside).c_str(), temporary_.c_str());
  temporary_.clear();
}

void IncomingFile::abandon() {
  withdraw_temporary();
  file_.reset();
  if (!partial_.empty()) unlink(std::exchange(partial_, {}).c_str());
}

}  // namespace mayfly::supervisor
