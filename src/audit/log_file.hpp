#pragma once

#include <sys/stat.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "audit/line.hpp"
#include "audit/writer_mark.hpp"
#include "base/fd.hpp"
#include "base/json.hpp"

namespace mayfly::audit {

/// Appends to an audit log. It is thread-safe, and other processes may write to the same file.
///
/// The writers share a hidden "head" file beside the log, and take turns by locking it. The head
/// file also holds the last link, so that the chain continues in a new file after a rotation.
class LogFile {
 public:
  explicit LogFile(std::string path) : path_(std::move(path)) {}

  /// Returns the process's one writer for a path, so that all its users learn of a failed write.
  [[nodiscard]] static std::shared_ptr<LogFile> shared(const std::string& path);

  /// Opens the log, so that a caller learns of a failure early. The other calls open it if need
  /// be. The first opening records every writer that has crashed.
  [[nodiscard]] Expected<void> open();

  /// Fails with "audit_failed" unless the log can be written now. After a failed write, the check
  /// passes only if there is room for a line of that size and a write succeeds.
  [[nodiscard]] Expected<void> check_writable();

  /// Appends a record, which must have an "event". When this returns, the line is in the file; it
  /// is synced to the disk within a second. Fails with "audit_failed".
  [[nodiscard]] Expected<void> append(Json record);

 private:
  // The end of the log, where the next line goes.
  struct End {
    off_t size = 0;
    Link last_link{};
    std::string prefix{};  // These bytes must be written before the next line.
  };

  // These functions need `mutex_`, and throw std::runtime_error.
  void reopen();
  void open_once();

  // These functions also need the lock on the head file.
  [[nodiscard]] off_t follow_rotation();
  [[nodiscard]] End prepare_end();
  void write_line(std::string line);

  void keep_synced(const std::stop_token& stop);

  const std::string path_;
  std::mutex mutex_;
  // The descriptors are shared with the syncing thread, which uses them without the mutex.
  std::shared_ptr<Fd> log_;
  std::shared_ptr<Fd> head_;
  std::optional<WriterMark> mark_;
  struct stat opened_ {};
  std::int64_t lost_lines_ = 0;
  std::size_t largest_lost_line_ = 0;
  bool unsynced_ = false;
  std::condition_variable_any written_;
  std::jthread syncer_;
};

}  // namespace mayfly::audit
