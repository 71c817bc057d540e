#include "audit/line_reader.hpp"

#include <archive.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/fail.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace mayfly::audit {
namespace {

// This is longer than any line that the limits on a request allow.
constexpr std::size_t max_line = 160 * mib;
constexpr std::size_t block_size = 64 * kib;

bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }

}  // namespace

LineReader::LineReader(std::string path, Fd file)
    : path_(std::move(path)),
      file_(std::move(file)),
      unpacker_(archive_read_new(), archive_read_free) {
  archive_read_support_filter_gzip(unpacker_.get());
  archive_read_support_filter_bzip2(unpacker_.get());
  archive_read_support_filter_xz(unpacker_.get());
  archive_read_support_filter_zstd(unpacker_.get());
  archive_read_support_format_raw(unpacker_.get());
  archive_read_support_format_empty(unpacker_.get());
}

Expected<LineReader> LineReader::open(const std::string& path) {
  Fd file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return unreadable(path);
  LineReader reader(path, std::move(file));
  archive* unpacker = reader.unpacker_.get();
  if (archive_read_open_fd(unpacker, reader.file_.get(), block_size) != ARCHIVE_OK) {
    return Failure(reader.damaged());
  }
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(unpacker, &entry);
  reader.is_at_end_ = status == ARCHIVE_EOF;
  if (reader.is_at_end_) return reader;
  if (status != ARCHIVE_OK) return Failure(reader.damaged());

  if (const auto read = reader.read_block(); !read) return failure(read);
  if (has_utf16_mark(reader.block_)) {
    return fail(
        "unreadable_file", quote(path) + " was converted to UTF-16",
        "Give the log as mayfly wrote it, or convert it back with iconv -f UTF-16 -t UTF-8.");
  }
  if (reader.block_.starts_with(utf8_mark)) reader.position_ = utf8_mark.size();
  return reader;
}

Error LineReader::damaged() const {
  const int number = archive_errno(unpacker_.get());
  const bool is_systems_error = number > 0 && number != EILSEQ;
  const std::string subject = "cannot read " + quote(path_);
  if (is_systems_error)
    return {"unreadable_file", subject + ": " + errno_text(number), "Check the path."};
  return {"damaged_file", subject + ": its compressed data is damaged, or cut short",
          "Copy the file again."};
}

Expected<void> LineReader::read_block() {
  block_.resize(block_size);
  const la_ssize_t count = archive_read_data(unpacker_.get(), block_.data(), block_.size());
  if (count < 0) return Failure(damaged());
  block_.resize(static_cast<std::size_t>(count));
  position_ = 0;
  is_at_end_ = count == 0;
  return {};
}

Expected<std::optional<LineReader::Line>> LineReader::next() {
  Line line;
  while (!is_at_end_) {
    const std::string_view rest = std::string_view(block_).substr(position_);
    const auto size =
        static_cast<std::size_t>(std::ranges::find_if(rest, is_line_end) - rest.begin());
    line.text += rest.substr(0, size);
    position_ += size + 1;
    if (line.text.size() > max_line) {
      // It counts as complete, so that it is reported as changed and not as torn.
      is_at_end_ = true;
    } else if (size == rest.size()) {
      if (const auto read = read_block(); !read) return failure(read);
      line.is_complete = !is_at_end_;
    } else if (!line.text.empty()) {
      break;
    }
  }
  if (line.text.empty()) return std::nullopt;
  ++line_number_;
  return line;
}

std::string LineReader::describe(std::string_view problem) const {
  return fmt::format("{}:{}: {}", printable(path_), line_number_, problem);
}

}  // namespace mayfly::audit
