#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "base/units.hpp"
#include "batch/byte_source.hpp"
#include "request/limits.hpp"

namespace mayfly::batch {

constexpr Bytes max_line_size = max_request_size;

struct Line {
  std::size_t number = 0;   ///< It counts from 1, and blank lines count too.
  std::int64_t offset = 0;  ///< The position of the line's first byte.
  std::string text{};       ///< It has no newline. It is empty if the line is too long.
  bool is_too_long = false;
  bool has_newline = false;
};

/// Reads the lines of a file that are not blank, and holds only one of them at a time.
class LineReader {
 public:
  explicit LineReader(ByteSource source, Bytes limit = max_line_size)
      : source_(std::move(source)), limit_(limit) {}

  /// Returns nothing at the end of the file.
  [[nodiscard]] Expected<std::optional<Line>> next();

 private:
  [[nodiscard]] Expected<Line> read_line();
  void append_to(Line& line, std::string_view piece) const;

  ByteSource source_;
  Bytes limit_;
  std::vector<char> buffer_ = std::vector<char>(64 * kib);
  std::string_view unread_;  // This is a part of the buffer.
  std::size_t lines_read_ = 0;
  std::int64_t bytes_read_ = 0;
  bool at_end_ = false;
};

/// Parses a line as one JSON object. The error does not name the line.
[[nodiscard]] Expected<Json> parse_line(const Line& line);

}  // namespace mayfly::batch
