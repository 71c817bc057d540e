#pragma once

#include <map>
#include <string>
#include <tuple>

#include "supervisor/files.hpp"
#include "supervisor/link.hpp"

namespace mayfly::supervisor {

/// Finds the regular files of the workspace that have changed since it was made.
class WorkspaceChanges {
 public:
  explicit WorkspaceChanges(std::string ignored_file);

  /// Sends the files that are new or changed, then the names of those that are gone, then `done`.
  void send(const Replies& replies, wire::Number byte_limit);

 private:
  /// A file counts as unchanged while its inode, size and modification time are.
  using Stamp = std::tuple<ino_t, off_t, time_t, long>;
  [[nodiscard]] static Stamp stamp_of(const struct stat& status);

  /// Returns how many entries it could not reach.
  wire::Number visit_files(const Visitor& visit) const;

  std::string ignored_file_;
  std::map<std::string, Stamp> before_;
};

}  // namespace mayfly::supervisor
