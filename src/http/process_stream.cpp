#include "http/process_stream.hpp"

#include <memory>
#include <optional>
#include <utility>

#include "base/fail.hpp"

namespace mayfly::http {
namespace {

constexpr Millis keepalive_interval = 15s;

class ProcessStream {
 public:
  ProcessStream(service::ProcessTicket ticket, const OutputRange& range, ProcessStreamFormat format)
      : ticket_(std::move(ticket)), range_(range), format_(std::move(format)) {}

  std::optional<std::string> next_piece() {
    if (!format_.opening.empty()) return std::exchange(format_.opening, "");
    if (has_ended_) return std::nullopt;
    const Millis patience = range_.follows ? keepalive_interval : 0ms;
    const auto output = ticket_.read(range_.process, range_.offset, patience);
    if (!output) return end_with(failure(output));
    if (output->ended) return end_with(*output->ended);
    range_.offset = output->next_offset;
    if (!output->bytes.empty()) return format_.format_output(*output);
    return range_.follows ? format_.keepalive : end_unless_behind();
  }

 private:
  std::string end_with(const Expected<ProcessInfo>& process) {
    has_ended_ = true;
    return format_.format_end(process);
  }

  // The process may have printed more and ended since the last read.
  std::string end_unless_behind() {
    const Expected<ProcessInfo> process = ticket_.get(range_.process);
    const bool is_behind = process && process->status && process->output_size > range_.offset;
    return is_behind ? "" : end_with(process);
  }

  service::ProcessTicket ticket_;
  OutputRange range_;
  ProcessStreamFormat format_;
  bool has_ended_ = false;
};

}  // namespace

Response stream_process(service::ProcessTicket ticket, const OutputRange& range,
                        ProcessStreamFormat format) {
  std::string content_type = format.content_type;
  const auto stream = std::make_shared<ProcessStream>(std::move(ticket), range, std::move(format));
  return streamed_reply(std::move(content_type), [stream] { return stream->next_piece(); });
}

}  // namespace mayfly::http
