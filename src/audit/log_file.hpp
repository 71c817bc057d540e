#pragma once

#include <sys/stat.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "audit/line.hpp"
#include "audit/writer_mark.hpp"
#include "base/fd.hpp"
#include "base/json.hpp"

namespace mayfly::audit {

/// Appends to an audit log. Thread-safe, and safe beside other writers of the same file.
///
/// A hidden file beside the log is the writers' lock. It also holds the last link, so that the
/// chain goes on in a new file after a rotation.
class LogFile {
 public:
  explicit LogFile(std::string path) : path_(std::move(path)) {}

  /// The process's one writer of that path, so that all its users learn of a failed write.
  [[nodiscard]] static std::shared_ptr<LogFile> shared(const std::string& path);

  /// Opens it now, to learn early that it cannot be. The other calls open it too. The first opening
  /// records any writer that has crashed.
  [[nodiscard]] Expected<void> open();

  /// Fails with "audit_failed" unless the log can be written now. After a failed write, that takes
  /// room for a line as large, and a write that succeeds.
  [[nodiscard]] Expected<void> check_writable();

  /// The record must have an "event". When this returns, the line is in the file; it is synced to
  /// the disk within a second. Fails with "audit_failed".
  [[nodiscard]] Expected<void> append(Json record);

 private:
  // These need the mutex. The last three need the writers' lock too.
  void reopen();
  void open_once();
  [[nodiscard]] Link find_end(off_t& size, std::string& lines);
  [[nodiscard]] off_t follow_rotation();
  void write_line(std::string line);

  void keep_synced(const std::stop_token& stop);

  const std::string path_;
  std::mutex mutex_;
  std::shared_ptr<Fd> log_;
  std::shared_ptr<Fd> head_;
  std::optional<WriterMark> mark_;
  struct stat opened_ {};
  std::int64_t lost_lines_ = 0;
  std::size_t largest_lost_ = 0;
  bool unsynced_ = false;
  std::condition_variable_any written_;
  std::jthread syncer_;
};

}  // namespace mayfly::audit
