#include "batch/line_reader.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "grading/limits.hpp"

namespace mayfly::batch {

Expected<std::optional<Line>> LineReader::next() {
  while (!at_end_) {
    auto line = read_line();
    if (!line) return failure(line);
    const bool is_blank = trim(without_utf8_mark(line->text)).empty();
    if (line->is_too_long || !is_blank) return std::move(*line);
  }
  return std::nullopt;
}

Expected<Line> LineReader::read_line() {
  ++lines_read_;
  Line line{.number = lines_read_, .offset = bytes_read_};
  while (!line.has_newline && !at_end_) {
    if (unread_.empty()) {
      const auto count = source_(buffer_);
      if (!count) return failure(count);
      at_end_ = *count == 0;
      unread_ = std::string_view(buffer_.data(), *count);
    }
    const std::string_view piece = unread_.substr(0, unread_.find('\n'));
    append_to(line, piece);
    line.has_newline = piece.size() < unread_.size();
    const std::size_t used = piece.size() + (line.has_newline ? 1 : 0);
    unread_.remove_prefix(used);
    bytes_read_ += static_cast<std::int64_t>(used);
  }
  return line;
}

void LineReader::append_to(Line& line, std::string_view piece) const {
  if (line.is_too_long) return;
  if (std::ssize(line.text) + std::ssize(piece) <= limit_.count) {
    line.text += piece;
    return;
  }
  line.is_too_long = true;
  line.text.clear();
  line.text.shrink_to_fit();
}

Expected<Json> parse_line(const Line& line) {
  if (line.is_too_long) {
    return fail("too_large", "the line is longer than the limit of " + format_size(max_line_size),
                "Spread its cases over several lines.");
  }
  const std::string fix = "Write one JSON object on each line, in UTF-8.";
  auto value = parse_exact_json(without_utf8_mark(line.text), grading::max_json_values);
  if (!value) {
    // The parser sees this line alone, so its own line number would mislead.
    std::string message = value.error().message;
    constexpr std::string_view line_number = "line 1, ";
    const std::size_t at = message.find(line_number);
    if (at != std::string::npos) message.erase(at, line_number.size());
    return fail("invalid_json", message, fix);
  }
  if (!value->is_object()) {
    return fail("invalid_json", fmt::format("it is a JSON {}, not an object", value->type_name()),
                fix);
  }
  return value;
}

}  // namespace mayfly::batch
