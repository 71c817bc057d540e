#include "container/host_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <cerrno>
#include <utility>

#include "base/text.hpp"

namespace mayfly::container {

Expected<FoundHostFile> find_host_file(const std::string& path) {
  FoundHostFile found{.folder = Fd(), .file = {.folder = AT_FDCWD, .name = "/", .path = ""}};
  for (const std::string_view name : split(std::string_view(path).substr(1), '/')) {
    auto folder = open_host_folder(found.file, O_PATH);
    if (!folder) return failure(folder);
    found.folder = std::move(*folder);
    found.file = {.folder = found.folder.get(),
                  .name = name.empty() ? "." : std::string(name),
                  .path = fmt::format("{}/{}", found.file.path, name)};
  }
  return found;
}

Expected<struct stat> status_of(const HostFile& file) {
  struct stat status {};
  if (fstatat(file.folder, file.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  if (errno != ENOENT) return host_file_failure("look at", file.path);
  status.st_mode = 0;
  return status;
}

Expected<Fd> open_host_folder(const HostFile& file, int access) {
  Fd folder(openat(file.folder, file.name.c_str(), access | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder) {
    const Failure cause = host_file_failure("open", file.path);
    const auto status = status_of(file);
    return status && S_ISLNK(status->st_mode) ? link_in_bind(file.path) : cause;
  }
  // In /proc, every thread may read the server's own files, whichever user it acts as.
  struct statfs filesystem {};
  if (fstatfs(folder.get(), &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC) {
    return fail("forbidden", fmt::format("{} is the host's /proc", quote(file.path)),
                "Bind a folder of ordinary files.");
  }
  return folder;
}

Expected<Fd> open_regular_file(const HostFile& file, int access, struct stat& status) {
  // If the name has just become a pipe, O_NONBLOCK keeps the call from waiting.
  Fd opened(openat(file.folder, file.name.c_str(),
                   access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!opened && errno == ELOOP) return link_in_bind(file.path);
  if (!opened || fstat(opened.get(), &status) != 0) {
    return host_file_failure(access == O_RDONLY ? "read" : "write", file.path);
  }
  if (!S_ISREG(status.st_mode)) {
    return fail("forbidden", fmt::format("{} is not a regular file", quote(file.path)),
                "Keep only files, folders and links in a bind.");
  }
  return opened;
}

Failure host_file_failure(std::string_view verb, const std::string& path) {
  const int cause = errno;
  if (cause == ENOENT) {
    return fail("invalid_request", fmt::format("the bind's path {} does not exist", quote(path)),
                "Create it first. mayfly must see it at the same path as the client does.");
  }
  return fail("forbidden", fmt::format("cannot {} {}: {}", verb, quote(path), errno_text(cause)),
              "A bind is copied with its client's own rights. Give the client's user access, or "
              "bind another path.");
}

Failure link_in_bind(const std::string& path) {
  return fail("forbidden",
              fmt::format("{} is a symbolic link, and a bind follows none", quote(path)),
              "Bind the real path, which must be below one of the policy's docker.folders.");
}

}  // namespace mayfly::container
