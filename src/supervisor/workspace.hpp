#pragma once

#include <map>
#include <string>

#include "supervisor/files.hpp"
#include "supervisor/link.hpp"

namespace mayfly::supervisor {

/// A file counts as unchanged while its stamp is.
struct Stamp {
  ino_t inode = 0;
  off_t size = 0;
  time_t modified_seconds = 0;
  long modified_nanos = 0;
  mode_t mode = 0;  ///< It is left at 0 where a new mode is no change.
  bool operator==(const Stamp&) const = default;
};

/// Gives a stamp that any later write will change. For that it may set the file's time back.
[[nodiscard]] Stamp settled_stamp_of(const std::string& path, struct stat& status);

/// Finds the regular files of the workspace that have changed since it was made.
class WorkspaceChanges {
 public:
  WorkspaceChanges();

  /// Sends the files that are new or changed, then the names of those that are gone, then `done`.
  void send(const Replies& replies, wire::Number byte_limit);

 private:
  /// Returns how many entries it could not reach.
  static wire::Number visit_files(const Visitor& visit);

  std::map<std::string, Stamp> before_;
};

}  // namespace mayfly::supervisor
