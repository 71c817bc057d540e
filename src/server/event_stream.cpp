#include "server/event_stream.hpp"

#include <fmt/core.h>

#include <array>
#include <future>

#include "base/json.hpp"
#include "base/output_queue.hpp"
#include "base/text.hpp"

namespace mayfly::server {
namespace {

std::string event(std::string_view name, const std::string& json) {
  return fmt::format("event: {}\ndata: {}\n\n", name, json);
}

std::string text_event(Stream stream, const std::string& text) {
  return text.empty() ? ""
                      : event(stream == Stream::out ? "stdout" : "stderr", dump({{"text", text}}));
}

class EventStream {
 public:
  explicit EventStream(std::function<Expected<Result>(const OutputCallback&)> run)
      : outcome_(std::async(std::launch::async, [this, run = std::move(run)]() mutable {
          const OutputQueue::Closer closer(&queue_);
          // Taken out, so that what the run holds is let go as soon as it ends.
          return std::exchange(run, {})(
              [this](Stream stream, std::string_view bytes) { queue_.push(stream, bytes); });
        })) {}

  std::optional<std::string> next() {
    if (const auto chunk = queue_.pop()) {
      // A character that is cut in two waits for its other half.
      std::string& held = held_.at(chunk->stream == Stream::out ? 0 : 1);
      std::string text = held + chunk->bytes;
      held = text.substr(text.size() - unfinished_utf8_suffix(text));
      text.resize(text.size() - held.size());
      return text_event(chunk->stream, text);
    }
    if (!outcome_.valid()) return std::nullopt;
    const Expected<Result> result = outcome_.get();
    return text_event(Stream::out, held_[0]) + text_event(Stream::err, held_[1]) +
           (result ? event("result", to_json(*result)) : event("error", to_json(result.error())));
  }

 private:
  OutputQueue queue_;
  std::array<std::string, 2> held_;
  std::future<Expected<Result>> outcome_;
};

}  // namespace

Response stream_events(std::function<Expected<Result>(const OutputCallback&)> run) {
  return {.content_type = "text/event-stream",
          .headers = {{"X-Accel-Buffering", "no"}},
          .next_piece = [stream = std::make_shared<EventStream>(std::move(run))] {
            return stream->next();
          }};
}

}  // namespace mayfly::server
