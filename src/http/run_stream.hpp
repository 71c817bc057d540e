#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/output_queue.hpp"
#include "http/exchange.hpp"
#include "service/ticket.hpp"

namespace mayfly::http {

/// Turns a piece of a run's output into bytes of the reply. At the end of the run it is called once
/// for each stream with an empty piece.
using OutputFormat = std::function<std::string(Stream, const std::string&)>;

/// How a protocol reports a run as it happens.
struct StreamFormat {
  std::string content_type;
  /// This is sent before any output.
  std::string opening{};
  OutputFormat format_output;
  std::function<std::string(const Expected<Result>&)> format_end;
  /// The output waits here for the reader. The protocol may add events of its own.
  std::shared_ptr<OutputQueue> queue = std::make_shared<OutputQueue>();
};

/// Adapts a format for a protocol that sends text. A character that is cut in two is held back
/// until its other half arrives, and the format never gets an empty piece.
[[nodiscard]] OutputFormat in_whole_characters(OutputFormat format);

/// Starts the run on a thread of its own, and returns the reply that follows it. Destroying the
/// reply waits for the run. Fails with "start_failed" if no thread can be started.
[[nodiscard]] Expected<Response> stream_run(Exchange& exchange, service::RunTicket ticket,
                                            StreamFormat format);

}  // namespace mayfly::http
