#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "mayfly/error.hpp"

struct archive;

namespace mayfly::audit {

/// Reads one file of an audit log once, from its start, so the file may be a pipe. It may be
/// compressed with gzip, bzip2, xz or zstd. A byte-order mark and any kind of line end are
/// accepted, so that a copy which passed through Windows gives the same lines.
class LineReader {
 public:
  struct Line {
    std::string text;
    bool is_complete = true;  ///< It is false if the file ends inside the line.
  };

  /// The path "-" stands for stdin. This and `next` fail with "unreadable_file", or with
  /// "damaged_file" if the file cannot be unpacked.
  [[nodiscard]] static Expected<LineReader> open(const std::string& path);

  /// Returns the next line that is not empty, or nothing at the end. A line that is too long for an
  /// audit log is cut, and is the last.
  [[nodiscard]] Expected<std::optional<Line>> next();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Describes a problem of the line that `next` gave last, as "file:line: problem".
  [[nodiscard]] std::string describe(std::string_view problem) const;

 private:
  LineReader(std::string path, Fd file);
  [[nodiscard]] Expected<void> read_block();
  [[nodiscard]] Error damaged() const;

  std::string path_;
  Fd file_;
  std::unique_ptr<archive, int (*)(archive*)> unpacker_;
  std::string block_;
  std::size_t position_ = 0;  // The block's bytes before this one have been given out.
  bool is_at_end_ = false;
  std::int64_t line_number_ = 0;
};

}  // namespace mayfly::audit
