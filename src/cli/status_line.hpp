#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "mayfly/error.hpp"

namespace mayfly::cli {

/// Shows on stderr how a long job is going. A terminal gets one line that is written over, and
/// anything else gets a plain line now and then. It is safe to share between threads.
class StatusLine {
 public:
  StatusLine();
  /// Erases the line.
  ~StatusLine();
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;

  /// The text must be plain ASCII.
  void update(std::string_view text);
  /// Prints a message that stays, as print_message does.
  void note(std::string_view message);
  /// Says that a request will be tried again, at most once a minute for each error code.
  void note_retry(const Error& error);

 private:
  void erase();

  const bool is_terminal_;
  std::mutex mutex_;
  bool is_shown_ = false;
  Deadline next_plain_line_;
  std::map<std::string, Deadline> next_retry_notes_;
};

}  // namespace mayfly::cli
