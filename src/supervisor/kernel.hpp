#pragma once

#include <poll.h>
#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Talks to an interpreter that runs code on request. That is a session's kernel, which runs cells
/// (python/_mayfly/kernel.py or node/kernel.js), or a grade's template, which forks
/// (python/_mayfly/forks.py). No call blocks, because the guest can stop that process.
class Kernel {
 public:
  void adopt(pid_t pid, Fd socket, bool is_template);
  [[nodiscard]] bool is_template() const { return is_template_; }
  /// The template's child. It is 0 while there is none, and until the template has named it.
  [[nodiscard]] pid_t child() const { return child_; }
  /// Gives 0 if the sandbox has no kernel.
  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Whether there is a kernel, and no cell is running in it.
  [[nodiscard]] bool is_idle() const { return pid_ != 0 && !busy_; }

  /// Starts a cell or a child, which has these as its stdin, stdout, stderr and reports.
  void run(std::string_view settings, std::string_view code, std::span<const Fd> pipes);

  /// Gives what to poll for before calling serve.
  [[nodiscard]] pollfd watch() const;
  /// Sends more of the cell, or reads the answer. It gives the end once that has come.
  [[nodiscard]] std::optional<wire::CellEnd> serve();

 private:
  void send_more();
  [[nodiscard]] std::optional<wire::CellEnd> read_answer();

  pid_t pid_ = 0;
  Fd socket_;
  std::string unsent_;
  std::size_t sent_ = 0;
  bool busy_ = false;
  bool is_template_ = false;
  pid_t child_ = 0;
};

}  // namespace mayfly::supervisor
