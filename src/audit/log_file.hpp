#pragma once

#include <sys/stat.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "audit/line.hpp"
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

  /// Opens it now, to learn early that it cannot be. append opens it too.
  [[nodiscard]] Expected<void> open();

  /// The record must have an "event". When this returns, the line is in the file; it is synced to
  /// the disk within a second. Fails with "audit_failed".
  [[nodiscard]] Expected<void> append(Json record);

 private:
  void reopen();
  [[nodiscard]] Link find_end(off_t& size, std::string& lines);
  void write_locked(std::string line);
  void keep_synced(const std::stop_token& stop);

  const std::string path_;
  std::mutex mutex_;
  std::shared_ptr<Fd> log_;
  std::shared_ptr<Fd> head_;
  struct stat opened_ {};
  bool unsynced_ = false;
  std::condition_variable_any written_;
  std::jthread syncer_;
};

}  // namespace mayfly::audit
