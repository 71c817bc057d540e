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
/// open runs and sessions. A clean stop removes it. The process holds its lock, so one that is not
/// locked was left by a crash.
///
/// Making one and looking for crashes need the log's writers' lock. Failures are thrown as
/// std::runtime_error.
class WriterMark {
 public:
  explicit WriterMark(const std::filesystem::path& log);
  ~WriterMark();
  WriterMark(const WriterMark&) = delete;
  WriterMark& operator=(const WriterMark&) = delete;

  /// The entry is "run ID" or "session ID".
  void add(const std::string& entry);
  /// Never throws. It ignores an entry that is not there.
  void remove(const std::string& entry);

  [[nodiscard]] const std::shared_ptr<Fd>& file() const { return file_; }

 private:
  bool write_slot(std::size_t slot, const std::string& text);

  std::string path_;
  std::shared_ptr<Fd> file_;
  std::map<std::string, std::size_t> slots_;
  std::vector<std::size_t> free_slots_;
};

/// A mark that a dead writer left, and the record that tells of it.
struct Crash {
  std::filesystem::path mark;
  Json record;
};
[[nodiscard]] std::vector<Crash> find_crashes(const std::filesystem::path& log);

}  // namespace mayfly::audit
