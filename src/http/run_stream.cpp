#include "http/run_stream.hpp"

#include <future>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include "base/fail.hpp"
#include "base/output_queue.hpp"
#include "base/text.hpp"

namespace mayfly::http {
namespace {

std::int64_t size_of(const Result& result) {
  std::size_t size = result.stdout_data.size() + result.stderr_data.size();
  for (const File& file : result.files) size += file.content.size();
  for (const Bundle& bundle : result.results) {
    for (const auto& [type, content] : bundle.forms) size += content.size();
  }
  return static_cast<std::int64_t>(size);
}

class RunStream {
 public:
  RunStream(service::Budget::Account& account, service::RunTicket ticket, StreamFormat format)
      : account_(account), ticket_(std::move(ticket)), format_(std::move(format)) {}

  Expected<void> start() {
    try {
      result_ = std::async(std::launch::async, &RunStream::run, this);
    } catch (const std::system_error& cause) {
      std::move(ticket_).refund();
      return no_thread(cause);
    }
    return {};
  }

  std::optional<std::string> next_piece() {
    if (!opened_) {
      opened_ = true;
      return format_.opening;
    }
    if (auto chunk = output_.pop()) {
      if (chunk->is_event) return std::move(chunk->bytes);
      return format_.format_output(chunk->stream, chunk->bytes);
    }
    const bool end_was_sent = !result_.valid();
    if (end_was_sent) return std::nullopt;
    std::string last = format_.format_output(Stream::out, "");
    last += format_.format_output(Stream::err, "");
    last += format_.format_end(result_.get());
    return last;
  }

 private:
  Expected<Result> run() {
    const OutputQueue::Closer closer(&output_);
    auto result = std::move(ticket_).run(
        [this](Stream stream, std::string_view bytes) { output_.push(stream, bytes); });
    // A slow reader holds only the result and one formatted copy of it, not the whole reservation.
    account_.hold_reply(result ? 2 * size_of(*result) : 0);
    return result;
  }

  service::Budget::Account& account_;
  service::RunTicket ticket_;
  StreamFormat format_;
  bool opened_ = false;
  OutputQueue& output_ = *format_.queue;
  std::future<Expected<Result>> result_;  // This is last, so that the run ends before the rest.
};

class WholeCharacters {
 public:
  explicit WholeCharacters(OutputFormat format) : format_(std::move(format)) {}

  std::string operator()(Stream stream, const std::string& bytes) {
    std::string& unfinished = stream == Stream::out ? unfinished_out_ : unfinished_err_;
    std::string text = unfinished + bytes;
    const bool is_end = bytes.empty();
    const std::size_t ready = text.size() - (is_end ? 0 : unfinished_utf8_suffix(text));
    unfinished = text.substr(ready);
    text.resize(ready);
    return text.empty() ? "" : format_(stream, text);
  }

 private:
  OutputFormat format_;
  std::string unfinished_out_;
  std::string unfinished_err_;
};

}  // namespace

OutputFormat in_whole_characters(OutputFormat format) { return WholeCharacters(std::move(format)); }

Expected<Response> stream_run(Exchange& exchange, service::RunTicket ticket, StreamFormat format) {
  std::string content_type = format.content_type;
  const auto stream =
      std::make_shared<RunStream>(exchange.caller->account, std::move(ticket), std::move(format));
  const auto started = stream->start();
  if (!started) return failure(started);
  return streamed_reply(std::move(content_type), [stream] { return stream->next_piece(); });
}

}  // namespace mayfly::http
