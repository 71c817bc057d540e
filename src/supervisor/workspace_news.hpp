#pragma once

#include <deque>
#include <map>
#include <string>

#include "supervisor/file_sender.hpp"
#include "supervisor/workspace.hpp"

namespace mayfly::supervisor {

/// Keeps the host's copy of the workspace up to date. It remembers what the host has, and sends
/// only the files, folders and links that differ from that.
class WorkspaceNews {
 public:
  /// Takes the workspace as it is now for what the host has.
  void mark_as_sent();
  /// Sends the next wire::max_files entries, and `done`. Fewer mean that the copy is complete.
  void send(const Replies& replies, wire::Number byte_limit);

 private:
  struct Difference {
    std::string path;
    bool is_gone = false;
  };

  void find_differences();
  void send_entry(const Difference& entry, const Replies& replies, FileSender& sender);

  std::map<std::string, Stamp> sent_;
  std::deque<Difference> unsent_;
  bool is_sending_ = false;
  wire::Number unreached_ = 0;
};

}  // namespace mayfly::supervisor
