#pragma once

#include <poll.h>
#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Talks to the Python that runs a session's cells, whose side is python/_mayfly/kernel.py. No call
/// blocks, because the guest can stop that process.
class Kernel {
 public:
  void adopt(pid_t pid, Fd socket);
  /// Gives 0 if the sandbox has no kernel.
  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Whether there is a kernel, and no cell is running in it.
  [[nodiscard]] bool is_idle() const { return pid_ != 0 && !busy_; }

  /// Starts a cell that has these as its stdin, stdout, stderr and reports.
  void run(std::string_view cell, const std::string& code, const std::array<Fd, 4>& pipes);

  /// Gives what to poll for before calling serve.
  [[nodiscard]] pollfd watch() const;
  /// Sends more of the cell, or reads the answer. It gives the cell's exit once that has come.
  [[nodiscard]] std::optional<wire::Exit> serve();

 private:
  void send_more();
  [[nodiscard]] std::optional<wire::Exit> read_exit();

  pid_t pid_ = 0;
  Fd socket_;
  std::string unsent_;
  std::size_t sent_ = 0;
  bool busy_ = false;
};

}  // namespace mayfly::supervisor
