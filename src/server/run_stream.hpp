#pragma once

#include <functional>
#include <string>

#include "server/dispatcher.hpp"

namespace mayfly::server {

/// Words a piece of output. It gets an empty one for each stream at the end.
using OutputWording = std::function<std::string(Stream, const std::string&)>;

/// How a protocol words a run as it happens.
struct StreamFormat {
  std::string content_type;
  std::string opening{};
  OutputWording on_output;
  std::function<std::string(const Expected<Result>&)> on_end;
};

/// For a protocol that sends text: a character that is cut in two waits for its other half, and no
/// piece is empty.
[[nodiscard]] OutputWording as_text(OutputWording word);

/// Starts the job on a thread of its own. Destroying the response waits for it.
[[nodiscard]] Response stream_run(Exchange& exchange, Job job, StreamFormat format);

}  // namespace mayfly::server
