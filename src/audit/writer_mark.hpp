#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/json.hpp"

namespace mayfly::audit {

/// A hidden file beside a log, which shows that a process is writing to it and lists that process's
/// open runs and sessions. A clean stop removes it. The process keeps the file locked, so an
/// unlocked mark was left by a crash.
///
/// Creating a mark and calling find_crashes both need the lock on the log's head file. A mark is
/// not thread-safe. Failures are thrown as std::runtime_error.
class WriterMark {
 public:
  explicit WriterMark(const std::filesystem::path& log);
  ~WriterMark();
  WriterMark(const WriterMark&) = delete;
  WriterMark& operator=(const WriterMark&) = delete;

  /// Adds an entry, which is "run ID" or "session ID".
  void add(const std::string& entry);
  /// Removes an entry if it is there. It never throws.
  void remove(const std::string& entry);

  [[nodiscard]] const std::shared_ptr<Fd>& file() const { return file_; }

 private:
  bool write_slot(std::size_t slot, const std::string& text);

  std::string path_;
  std::shared_ptr<Fd> file_;
  std::map<std::string, std::size_t> slots_;
  std::vector<std::size_t> free_slots_;
};

/// A mark that a dead writer left, and the record that reports the crash.
struct Crash {
  std::filesystem::path mark;
  Json record;
};
[[nodiscard]] std::vector<Crash> find_crashes(const std::filesystem::path& log);

}  // namespace mayfly::audit
