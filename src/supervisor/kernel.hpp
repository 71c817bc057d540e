#pragma once

#include <poll.h>
#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// The supervisor's side of a session's Python; python/_mayfly/kernel.py is the other. It never
/// blocks, since the guest can stop that process.
class Kernel {
 public:
  void adopt(pid_t pid, Fd socket);
  /// 0 where the session has none.
  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Whether a cell is under way.
  [[nodiscard]] bool busy() const { return busy_; }

  /// Starts a cell that has these as its stdin, stdout, stderr and reports.
  void run(std::string_view cell, const std::string& code, const std::array<Fd, 4>& pipes);
  void interrupt() const;

  [[nodiscard]] pollfd watch() const;
  /// Tells how the cell went, once it has ended.
  [[nodiscard]] std::optional<wire::Exit> serve();

 private:
  pid_t pid_ = 0;
  Fd socket_;
  std::string unsent_;
  std::size_t sent_ = 0;
  bool busy_ = false;
};

}  // namespace mayfly::supervisor
