#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <utility>

#include "base/fd.hpp"

namespace mayfly::supervisor {

/// Reaches the host's cgroups by their absolute paths, from a process that has changed its root.
/// Its descriptor opens all of the host's files, so it must be gone before any image's code runs.
class HostFiles {
 public:
  /// Takes the present root as the host's.
  HostFiles() : root_(::open("/", O_PATH | O_DIRECTORY | O_CLOEXEC)) {}
  explicit HostFiles(Fd root) : root_(std::move(root)) {}

  [[nodiscard]] int root() const { return root_.get(); }

  [[nodiscard]] Fd open(const std::string& path, int flags) const {
    return Fd(openat(root(), from_root(path), flags | O_CLOEXEC));
  }
  [[nodiscard]] bool make_folder(const std::string& path) const {
    return mkdirat(root(), from_root(path), 0755) == 0;
  }
  /// Returns whether the folder is gone.
  [[nodiscard]] bool remove_folder(const std::string& path) const {
    return unlinkat(root(), from_root(path), AT_REMOVEDIR) == 0 || errno == ENOENT;
  }

 private:
  static const char* from_root(const std::string& path) { return &path[1]; }

  Fd root_;
};

}  // namespace mayfly::supervisor
