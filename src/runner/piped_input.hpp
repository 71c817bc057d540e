#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/crypto.hpp"
#include "sandbox/process.hpp"

namespace mayfly {

/// Copies a request's `stdin_fd` to a process, and sums up what it has read for the audit log.
class PipedInput {
 public:
  explicit PipedInput(std::optional<int> fd) : fd_(fd.value_or(-1)) {}

  /// The descriptor to wait for. It is -1 if there is none, or once it has ended.
  [[nodiscard]] int fd() const { return fd_; }
  /// Copies one chunk. Call it when Process::advance has found the descriptor readable.
  void copy_to(Process& process);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::string sha256() { return hash_.finish(); }

 private:
  int fd_;
  std::int64_t size_ = 0;
  Sha256 hash_;
};

}  // namespace mayfly
