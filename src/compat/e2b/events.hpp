#pragma once

#include <string>

#include "mayfly/error.hpp"
#include "mayfly/output.hpp"
#include "mayfly/result.hpp"

// The reply of /execute, which is one JSON event a line.
namespace mayfly::compat::e2b {

constexpr const char* events_type = "application/x-ndjson";

[[nodiscard]] std::string count_event(int executions);
[[nodiscard]] std::string error_event(const std::string& name, const std::string& value,
                                      const std::string& traceback = "");

/// Turns one run into events. Output is passed on in whole lines, as Jupyter does.
///
/// A traceback belongs to the error event and not to stderr. The kernel writes it last and in one
/// piece, so text that may be a traceback is held back until the next piece or the end.
class RunEvents {
 public:
  [[nodiscard]] std::string on_output(Stream stream, const std::string& text);
  [[nodiscard]] std::string on_end(const Expected<Result>& result);
  /// Whether the sandbox was killed or paused, or ran out of time, before the run could end.
  [[nodiscard]] bool was_cut_short() const { return was_cut_short_; }

 private:
  bool was_cut_short_ = false;
  std::string held_stdout_;
  std::string held_stderr_;
};

}  // namespace mayfly::compat::e2b
