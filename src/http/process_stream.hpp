#pragma once

#include <functional>
#include <string>

#include "http/response.hpp"
#include "service/process_ticket.hpp"

namespace mayfly::http {

/// How a protocol reports a process's output as it comes.
struct ProcessStreamFormat {
  std::string content_type;
  /// This is sent before any output.
  std::string opening{};
  /// This is sent after a long silence, so that no proxy gives the connection up.
  std::string keepalive;
  /// It never gets an empty piece.
  std::function<std::string(const ProcessOutput&)> format_output;
  /// Gets the process as it is at the end of the reply, or why its output cannot be read on.
  std::function<std::string(const Expected<ProcessInfo>&)> format_end;
};

/// Which of a process's output a reply has.
struct OutputRange {
  int process = 0;
  std::int64_t offset = 0;
  /// If false, the reply ends with the output that has come so far.
  bool follows = true;
};

/// Returns the reply that follows a process. The process goes on if the client hangs up.
[[nodiscard]] Response stream_process(service::ProcessTicket ticket, const OutputRange& range,
                                      ProcessStreamFormat format);

}  // namespace mayfly::http
