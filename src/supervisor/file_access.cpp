#include "supervisor/file_access.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/fd.hpp"
#include "supervisor/files.hpp"

namespace mayfly::supervisor {
namespace {

using wire::Access;

int get(const Access& access, Link& link) {
  const Fd file(open(access.path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  struct statfs system {};
  if (!file || fstat(file.get(), &status) != 0 || fstatfs(file.get(), &system) != 0) return errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  // Through a link, the guest could have us read our own stream or memory.
  if (!S_ISREG(status.st_mode) || system.f_type == PROC_SUPER_MAGIC) return EINVAL;
  if (status.st_size > access.limit) return EFBIG;
  return send_file(link, file.get(), {"file", status.st_size}) ? 0 : EAGAIN;
}

int list(const Access& access, Link& link) {
  std::size_t count = 0;
  const Visitor send = [&](const std::string& path, struct stat& status) {
    if (++count > wire::max_listed) return;
    link.send(wire::Type::entry,
              wire::encode(wire::Entry{path, status.st_size, status.st_mode,
                                       std::max<wire::Number>(status.st_mtim.tv_sec, 0)}));
  };
  struct stat status {};
  if (stat(access.path.empty() ? "." : access.path.c_str(), &status) != 0) return errno;
  if (access.limit == 0 || !S_ISDIR(status.st_mode)) {
    send(access.path, status);
  } else {
    walk(access.path, access.limit, send);
  }
  return count > wire::max_listed ? E2BIG : 0;
}

int remove_tree(const std::string& path) {
  const auto remove_one = [](const char* name, const struct stat* /*status*/, int /*kind*/,
                             FTW* /*place*/) { return remove(name); };
  return nftw(path.c_str(), remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0 ? 0 : errno;
}

int make_folder(const std::string& path) {
  if (const int error = make_parents(path); error != 0) return error;
  return mkdir(path.c_str(), 0777) == 0 ? 0 : errno;
}

int move(const std::string& from, const std::string& to) {
  if (struct stat status{}; lstat(from.c_str(), &status) != 0) return errno;
  if (const int error = make_parents(to); error != 0) return error;
  return rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

}  // namespace

int access_files(const Access& access, Link& link) {
  int error = 0;
  if (access.kind == Access::get) error = get(access, link);
  if (access.kind == Access::list) error = list(access, link);
  if (access.kind == Access::remove) error = remove_tree(access.path);
  if (access.kind == Access::make_folder) error = make_folder(access.path);
  if (access.kind == Access::move) error = move(access.path, access.target);
  if (error == 0) link.send(wire::Type::done, wire::encode(wire::Count{}));
  return error;
}

}  // namespace mayfly::supervisor
