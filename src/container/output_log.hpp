#pragma once

#include <array>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "container/wall_time.hpp"
#include "mayfly/output.hpp"

namespace mayfly::container {

/// All that one process has printed, for any number of readers. No reader can hold up the writer,
/// which must bound the size. Thread-safe.
class OutputLog {
 public:
  struct Piece {
    Stream stream;
    std::string bytes;
    WallTime time;
  };
  /// How far a reader has come. The default is the start.
  struct Position {
    std::size_t mark = 0;
    std::array<std::size_t, 2> offsets{};
  };

  void append(Stream stream, std::string_view bytes);
  /// Tells the readers that no more will come.
  void close();

  [[nodiscard]] Position end() const;
  /// Gives the next piece and moves the position past it. It gives nothing if there is none by the
  /// deadline, or after a stop request.
  [[nodiscard]] std::optional<Piece> read(Position& position, Deadline deadline,
                                          const std::stop_token& stop = {});
  /// Whether the log is closed, and has nothing after the position.
  [[nodiscard]] bool is_over(const Position& position) const;

  [[nodiscard]] std::string text(Stream stream) const;
  [[nodiscard]] std::size_t memory() const;

 private:
  /// Says how long both streams were after a write, which keeps the order between them.
  struct Mark {
    std::array<std::size_t, 2> sizes;
    WallTime time;
  };

  /// The caller holds the mutex.
  [[nodiscard]] std::array<std::size_t, 2> sizes() const;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::array<std::string, 2> streams_;
  std::vector<Mark> marks_;
  bool is_closed_ = false;
};

[[nodiscard]] inline std::size_t index_of(Stream stream) { return stream == Stream::out ? 0 : 1; }

}  // namespace mayfly::container
