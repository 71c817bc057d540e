#pragma once

#include <sys/types.h>

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "supervisor/link.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Holds the guest's processes still while the host copies the files out, so that the copy shows
/// one moment.
class Freeze {
 public:
  /// Whether the request is one of those that `serve` takes.
  [[nodiscard]] static bool handles(const wire::Access& access);
  /// Answers `freeze`, `get_part` or `thaw`.
  void serve(const wire::Access& access, const Replies& replies);

  /// Whether the frame must be refused, because the copy would lack what it changes.
  [[nodiscard]] bool refuses(const wire::Frame& frame) const;

 private:
  struct Entry {
    std::string path;
    mode_t mode = 0;
  };

  void stop_processes();
  void thaw();
  void list_folder(const std::string& folder);
  void send_part(const wire::Access& access, const Replies& replies);

  bool is_frozen_ = false;
  std::set<pid_t> stopped_by_guest_;
  std::vector<Entry> locked_;  // Reading these gives their owner more rights, until the thaw.
  std::optional<std::deque<Entry>> unsent_;  // It is set between the parts of one folder.
  wire::Number unreached_ = 0;
};

}  // namespace mayfly::supervisor
