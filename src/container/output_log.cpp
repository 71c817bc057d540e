#include "container/output_log.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace mayfly::container {
namespace {

// Writes beyond this many share the last mark. They keep their bytes, but lose their own times and
// their order between the two streams.
constexpr std::size_t max_marks = 16'384;
constexpr std::size_t max_piece_size = 64 * kib;

}  // namespace

std::array<std::size_t, 2> OutputLog::sizes() const {
  return {streams_[0].size(), streams_[1].size()};
}

void OutputLog::append(Stream stream, std::string_view bytes) {
  if (bytes.empty()) return;
  const std::lock_guard lock(mutex_);
  streams_.at(index_of(stream)) += bytes;
  if (marks_.size() == max_marks) marks_.pop_back();
  marks_.push_back({sizes(), WallClock::now()});
  changed_.notify_all();
}

void OutputLog::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

OutputLog::Position OutputLog::end() const {
  const std::lock_guard lock(mutex_);
  return {.mark = marks_.empty() ? 0 : marks_.size() - 1, .offsets = sizes()};
}

std::optional<OutputLog::Piece> OutputLog::read(Position& position, Deadline deadline,
                                                const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto has_more = [&] { return position.offsets != sizes(); };
  changed_.wait_until(lock, stop, deadline, [&] { return is_closed_ || has_more(); });
  if (!has_more()) return std::nullopt;

  while (marks_[position.mark].sizes == position.offsets) ++position.mark;
  const Mark& mark = marks_[position.mark];
  const Stream stream = position.offsets[0] < mark.sizes[0] ? Stream::out : Stream::err;
  const std::size_t index = index_of(stream);
  std::size_t& offset = position.offsets.at(index);
  const std::size_t size = std::min(mark.sizes.at(index) - offset, max_piece_size);
  Piece piece{stream, streams_.at(index).substr(offset, size), mark.time};
  offset += size;
  return piece;
}

bool OutputLog::is_over(const Position& position) const {
  const std::lock_guard lock(mutex_);
  return is_closed_ && position.offsets == sizes();
}

std::string OutputLog::text(Stream stream) const {
  const std::lock_guard lock(mutex_);
  return streams_.at(index_of(stream));
}

std::size_t OutputLog::memory() const {
  const std::lock_guard lock(mutex_);
  return streams_[0].size() + streams_[1].size() + marks_.size() * sizeof(Mark);
}

}  // namespace mayfly::container
