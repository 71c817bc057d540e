#include "supervisor/file_access.hpp"

#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/fd.hpp"
#include "supervisor/file_sender.hpp"
#include "supervisor/files.hpp"
#include "supervisor/ipc.hpp"
#include "supervisor/scratch.hpp"

namespace mayfly::supervisor {
namespace {

using wire::Access;

int get(const Access& access, const Replies& replies) {
  const Fd file(open(access.path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  struct statfs system {};
  if (!file || fstat(file.get(), &status) != 0 || fstatfs(file.get(), &system) != 0) return errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  // Through a link into /proc, the guest could have us read our own stream or memory.
  if (!S_ISREG(status.st_mode) || system.f_type == PROC_SUPER_MAGIC) return EINVAL;
  if (status.st_size > access.limit) return EFBIG;
  return send_file(replies, file.get(), {"file", status.st_size}) ? 0 : EAGAIN;
}

int get_tree(const Access& access, const Replies& replies) {
  const char* folder = access.path.empty() ? "." : access.path.c_str();
  struct stat status {};
  struct statfs system {};
  if (stat(folder, &status) != 0 || statfs(folder, &system) != 0) return errno;
  if (!S_ISDIR(status.st_mode)) return ENOTDIR;
  if (system.f_type == PROC_SUPER_MAGIC) return EINVAL;
  std::size_t prefix_size = access.path.size();
  if (!access.path.empty() && !access.path.ends_with('/')) ++prefix_size;
  FileSender sender(replies, access.limit);
  const Visitor send = [&](const std::string& path, struct stat& entry) {
    sender.send(path, path.substr(prefix_size), entry);
  };
  const Caches caches = access.includes_caches ? Caches::visit : Caches::skip;
  const wire::Number unreached = walk(access.path, wire::max_path, send, caches);
  sender.finish(unreached);
  return 0;
}

int list(const Access& access, const Replies& replies) {
  std::size_t count = 0;
  const Visitor send_entry = [&](const std::string& path, struct stat& status) {
    ++count;
    if (count > wire::max_listed) return;
    const wire::Number modified = std::max<wire::Number>(status.st_mtim.tv_sec, 0);
    replies.send(wire::Type::entry,
                 wire::encode(wire::Entry{path, status.st_size, status.st_mode, modified}));
  };
  struct stat status {};
  if (stat(access.path.empty() ? "." : access.path.c_str(), &status) != 0) return errno;
  if (access.limit == 0 || !S_ISDIR(status.st_mode)) {
    send_entry(access.path, status);
  } else {
    walk(access.path, access.limit, send_entry);
  }
  return count > wire::max_listed ? E2BIG : 0;
}

int remove_tree(const std::string& path) {
  constexpr int max_open_folders = 16;
  const auto remove_one = [](const char* name, const struct stat* /*status*/, int /*kind*/,
                             FTW* /*place*/) { return remove(name); };
  const int flags = FTW_DEPTH | FTW_PHYS | FTW_MOUNT;
  return nftw(path.c_str(), remove_one, max_open_folders, flags) == 0 ? 0 : errno;
}

int make_folder(const std::string& path) {
  if (const int error = make_parents(path); error != 0) return error;
  return mkdir(path.c_str(), 0777) == 0 ? 0 : errno;
}

int move(const std::string& from, const std::string& to) {
  struct stat status {};
  if (lstat(from.c_str(), &status) != 0) return errno;
  if (const int error = make_parents(to); error != 0) return error;
  return rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

int reset() {
  if (has_ipc_objects()) return EBUSY;
  if (const int error = forbid_unseen_message_queues(); error != 0) return error;
  return empty_scratch_folders();
}

// Serves the kinds whose last frame counts nothing.
int serve(const Access& access, const Replies& replies) {
  switch (access.kind) {
    case Access::put:
    case Access::restore:
      return 0;
    case Access::get:
      return get(access, replies);
    case Access::list:
      return list(access, replies);
    case Access::remove:
      return remove_tree(access.path);
    case Access::make_folder:
      return make_folder(access.path);
    case Access::move:
      return move(access.path, access.target);
    case Access::reset:
      return reset();
    default:
      return EINVAL;
  }
}

}  // namespace

int access_files(const Access& access, const Replies& replies) {
  if (access.kind == Access::get_tree) return get_tree(access, replies);
  const int error = serve(access, replies);
  if (error == 0) replies.send(wire::Type::done, wire::encode(wire::Count{}));
  return error;
}

}  // namespace mayfly::supervisor
