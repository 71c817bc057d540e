#include "compat/docker/log_reader.hpp"

#include <algorithm>
#include <utility>

#include "compat/docker/views.hpp"

namespace mayfly::compat::docker {
namespace {

// Docker cuts a longer line into parts of this size too.
constexpr std::size_t max_line_size = 16 * kib;

}  // namespace

LogReader::LogReader(std::shared_ptr<container::Streams> streams, const LogOptions& options)
    : streams_(std::move(streams)), options_(options) {
  if (options_.tail) skipped_lines_ = count_lines_so_far() - *options_.tail;
}

std::int64_t LogReader::count_lines_so_far() const {
  LogOptions options = options_;
  options.tail.reset();
  options.follows = false;
  LogReader counter(streams_, options);
  counter.skipped_lines_ = INT64_MAX;
  std::ignore = counter.next({});
  return counter.lines_;
}

void LogReader::end_line(Stream stream) {
  Piece& line = unfinished_.at(container::index_of(stream));
  std::string text = std::exchange(line.bytes, "");
  if (text.empty() || !options_.format.wants(stream)) return;
  if (options_.since && line.time < *options_.since) return;
  if (options_.until && line.time > *options_.until) return;
  ++lines_;
  if (lines_ <= skipped_lines_) return;
  if (options_.has_timestamps) text.insert(0, format_time(line.time) + " ");
  ready_ += options_.format.encode(stream, text);
}

void LogReader::take(const Piece& piece) {
  Piece& line = unfinished_.at(container::index_of(piece.stream));
  std::string_view rest = piece.bytes;
  while (!rest.empty()) {
    if (line.bytes.empty()) line.time = piece.time;
    const std::size_t up_to_break = std::min(rest.find('\n'), rest.size() - 1) + 1;
    const std::size_t size = std::min(up_to_break, max_line_size - line.bytes.size());
    line.bytes += rest.substr(0, size);
    rest.remove_prefix(size);
    if (line.bytes.ends_with('\n') || line.bytes.size() == max_line_size) end_line(piece.stream);
  }
}

std::optional<std::string> LogReader::next(const std::stop_token& stop) {
  container::OutputLog& log = streams_->output();
  while (ready_.empty() && !is_done_) {
    const Deadline deadline = Clock::now() + (options_.follows ? 1s : 0s);
    if (const auto piece = log.read(position_, deadline, stop)) {
      take(*piece);
      continue;
    }
    const bool is_past_until = options_.until && container::WallClock::now() > *options_.until;
    is_done_ =
        log.is_over(position_) || !options_.follows || is_past_until || stop.stop_requested();
    if (!is_done_) continue;
    end_line(Stream::out);
    end_line(Stream::err);
  }
  if (ready_.empty()) return std::nullopt;
  return std::exchange(ready_, "");
}

}  // namespace mayfly::compat::docker
