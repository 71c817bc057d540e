#pragma once

#include <map>
#include <string>
#include <tuple>

#include "supervisor/files.hpp"

namespace mayfly::supervisor {

/// Finds the files of the working directory that a run has changed, and sends them.
class Workspace {
 public:
  /// Notes the files that are there now.
  void snapshot(const std::string& code_file);
  /// Sends those that are new, changed or gone since, then `done`.
  void send_changes(Link& link, wire::Number byte_limit);

 private:
  using Stamp = std::tuple<ino_t, off_t, time_t, long>;

  /// Returns how many entries it could not reach.
  wire::Number visit_files(const Visitor& visit) const;

  std::string code_file_;
  std::map<std::string, Stamp> before_;
};

}  // namespace mayfly::supervisor
