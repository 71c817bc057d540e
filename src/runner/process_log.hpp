#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>
#include <string_view>

#include "base/time.hpp"
#include "mayfly/process.hpp"

namespace mayfly {

/// What the host keeps of a session's process: its state, and all that it has printed. Any number
/// of threads can read it, and no reader holds up the writer. The writer must bound its size.
class ProcessLog {
 public:
  explicit ProcessLog(ProcessInfo info) : info_(std::move(info)) {}

  void set_pid(int pid);
  void append(Stream stream, std::string_view bytes);
  /// Takes over the status, the exit code and the warnings. Nothing may be appended after it.
  void finish(const Result& result);

  [[nodiscard]] ProcessInfo info() const;
  [[nodiscard]] std::int64_t output_size() const;
  /// When `finish` was called. It is empty while the process runs.
  [[nodiscard]] std::optional<Deadline> ended_at() const;
  /// All of one stream.
  [[nodiscard]] std::string text(Stream stream) const;
  /// Waits for output at the offset, or for the end. The offset must not be past `output_size`.
  [[nodiscard]] ProcessOutput read(std::int64_t offset, Deadline deadline,
                                   const std::stop_token& stop) const;

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  ProcessInfo info_;
  std::optional<Deadline> ended_at_;
  std::deque<char> bytes_;  // Both streams are in it, in the order of their arrival.
  // One bit for each byte keeps the cost the same, however often the streams alternate.
  std::vector<bool> is_stderr_;
};

}  // namespace mayfly
