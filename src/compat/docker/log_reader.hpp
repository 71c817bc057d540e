#pragma once

#include <array>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "compat/docker/output_format.hpp"
#include "container/streams.hpp"

namespace mayfly::compat::docker {

struct LogOptions {
  OutputFormat format{};
  bool follows = false;
  bool has_timestamps = false;
  std::optional<std::int64_t> tail{};  ///< How many of the lines so far to give.
  std::optional<container::WallTime> since{};
  std::optional<container::WallTime> until{};
};

/// Gives a container's log as Docker does, with a frame for each line. One thread uses it.
class LogReader {
 public:
  LogReader(std::shared_ptr<container::Streams> streams, const LogOptions& options);

  /// Gives the next lines, or nothing at the end. It waits for them if the options say to follow.
  [[nodiscard]] std::optional<std::string> next(const std::stop_token& stop);

 private:
  using Piece = container::OutputLog::Piece;

  void take(const Piece& piece);
  void end_line(Stream stream);
  [[nodiscard]] std::int64_t count_lines_so_far() const;

  std::shared_ptr<container::Streams> streams_;
  LogOptions options_;
  container::OutputLog::Position position_;
  /// The line that each stream has begun, and when it did.
  std::array<Piece, 2> unfinished_{{{Stream::out, "", {}}, {Stream::err, "", {}}}};
  std::string ready_;
  std::int64_t lines_ = 0;
  std::int64_t skipped_lines_ = 0;
  bool is_done_ = false;
};

}  // namespace mayfly::compat::docker
