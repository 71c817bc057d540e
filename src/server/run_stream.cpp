#include "server/run_stream.hpp"

#include <array>
#include <future>

#include "base/output_queue.hpp"
#include "base/text.hpp"

namespace mayfly::server {
namespace {

std::int64_t size_of(const Result& result) {
  std::size_t size = result.stdout_data.size() + result.stderr_data.size();
  for (const File& file : result.files) size += file.content.size();
  for (const Bundle& bundle : result.results) {
    for (const auto& form : bundle.forms) size += form.second.size();
  }
  return static_cast<std::int64_t>(size);
}

class RunStream {
 public:
  RunStream(Budget::Share& share, Job job, StreamFormat format)
      : format_(std::move(format)),
        outcome_(std::async(std::launch::async, [this, &share, job = std::move(job)]() mutable {
          const OutputQueue::Closer closer(&queue_);
          // Taken out, so that what the job holds is let go as soon as it ends.
          auto result = std::exchange(job, {})(
              [this](Stream stream, std::string_view bytes) { queue_.push(stream, bytes); });
          // A slow reader then keeps only what it is owed: the result, and as much again on its
          // way.
          share.hold_reply(result ? 2 * size_of(*result) : 0);
          return result;
        })) {}

  std::optional<std::string> next() {
    if (!format_.opening.empty()) return std::exchange(format_.opening, {});
    if (const auto chunk = queue_.pop()) return format_.on_output(chunk->stream, chunk->bytes);
    if (!outcome_.valid()) return std::nullopt;
    std::string last = format_.on_output(Stream::out, "");
    last += format_.on_output(Stream::err, "");
    return last + format_.on_end(outcome_.get());
  }

 private:
  StreamFormat format_;
  OutputQueue queue_;
  std::future<Expected<Result>> outcome_;
};

}  // namespace

OutputWording as_text(OutputWording word) {
  return [word = std::move(word), halves = std::array<std::string, 2>()](
             Stream stream, const std::string& bytes) mutable {
    std::string& half = halves.at(stream == Stream::out ? 0 : 1);
    std::string text = half + bytes;
    half = text.substr(text.size() - (bytes.empty() ? 0 : unfinished_utf8_suffix(text)));
    text.resize(text.size() - half.size());
    return text.empty() ? "" : word(stream, text);
  };
}

Response stream_run(Exchange& exchange, Job job, StreamFormat format) {
  Response response{.content_type = format.content_type, .headers = {{"X-Accel-Buffering", "no"}}};
  response.next_piece =
      [stream = std::make_shared<RunStream>(exchange.share, std::move(job), std::move(format))] {
        return stream->next();
      };
  return response;
}

}  // namespace mayfly::server
