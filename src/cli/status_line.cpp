#include "cli/status_line.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/write_all.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {
namespace {

constexpr Millis first_plain_line = 2s;
constexpr Millis plain_line_interval = 15s;
constexpr Millis retry_note_interval = 1min;
constexpr std::string_view erase_line = "\r\x1b[K";

// A line that wraps cannot be written over, so the last column stays empty.
std::size_t usable_columns() {
  winsize size{};
  const bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  const std::size_t columns = is_known ? size.ws_col : 80;
  return columns - 1;
}

}  // namespace

StatusLine::StatusLine()
    : is_terminal_(isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb"),
      next_plain_line_(Clock::now() + first_plain_line) {}

StatusLine::~StatusLine() { erase(); }

void StatusLine::update(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (is_terminal_) {
    std::string line(erase_line);
    line += text.substr(0, usable_columns());
    write_all(STDERR_FILENO, line);
    is_shown_ = true;
  } else if (Clock::now() >= next_plain_line_) {
    print_message(text);
    next_plain_line_ = Clock::now() + plain_line_interval;
  }
}

void StatusLine::note(std::string_view message) {
  const std::lock_guard lock(mutex_);
  erase();
  print_message(message);
}

void StatusLine::note_retry(const Error& error) {
  const std::lock_guard lock(mutex_);
  Deadline& next_note = next_retry_notes_[error.code];
  if (Clock::now() < next_note) return;
  next_note = Clock::now() + retry_note_interval;
  erase();
  print_message(error.message + "; trying again");
}

void StatusLine::erase() {
  if (is_shown_) write_all(STDERR_FILENO, erase_line);
  is_shown_ = false;
}

}  // namespace mayfly::cli
