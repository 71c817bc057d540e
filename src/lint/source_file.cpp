#include "lint/source_file.hpp"

#include "base/stored_text.hpp"
#include "base/text.hpp"

namespace mayfly::linter {
namespace {

constexpr std::string_view marker = "mayfly: ignore";
constexpr std::string_view reason_separator = "--";
constexpr int max_comment_lines = 20;

// Returns the offset of a line's comment, or the line's size. A comment starts at a # that follows
// white space and is outside quotes.
std::size_t find_comment(std::string_view line) {
  constexpr std::string_view can_precede_quoted_text = " \t[{,:";
  char open_quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char current = line[at];
    const char previous = at == 0 ? ' ' : line[at - 1];
    if (open_quote != 0) {
      if (current == open_quote && previous != '\\') open_quote = 0;
    } else if (current == '"' || current == '\'') {
      if (contains(can_precede_quoted_text, {&previous, 1})) open_quote = current;
    } else if (current == '#' && (previous == ' ' || previous == '\t')) {
      return at;
    }
  }
  return line.size();
}

}  // namespace

SourceFile::SourceFile(std::string_view bytes)
    : text_(decode_stored_text(bytes).value_or("")), lines_(split(text_, '\n')) {
  if (!contains(text_, marker)) return;
  for (int number = 1; number <= std::ssize(lines_); ++number) read_ignore(number);
}

void SourceFile::read_ignore(int number) {
  const std::string_view text = line(number);
  const std::size_t comment_at = find_comment(text);
  const std::size_t marker_at = text.find(marker, comment_at);
  if (marker_at == std::string_view::npos) return;
  const std::string_view before_comment = text.substr(0, comment_at);
  const Position position{number, static_cast<int>(count_characters(before_comment)) + 1};

  const std::string_view directive = text.substr(marker_at + marker.size());
  const std::size_t separator_at = directive.find(reason_separator);
  std::string_view reason;
  if (separator_at != std::string_view::npos) {
    reason = trim(directive.substr(separator_at + reason_separator.size()));
  }
  if (reason.empty()) {
    bad_ignores_.push_back({position, "this ignore gives no reason", ""});
    return;
  }

  const bool stands_alone = trim(before_comment).empty();
  const int covered_line = stands_alone ? skip_comment_lines(number) : number;
  for (const std::string_view item : split(directive.substr(0, separator_at), ',')) {
    const std::string_view name = trim(item);
    const Rule* rule = find_rule(name);
    if (rule != nullptr && rule->check != nullptr) {
      reasons_[{covered_line, rule}] = reason;
    } else {
      bad_ignores_.push_back({position, quote(name) + " is no rule that can be ignored", ""});
    }
  }
}

int SourceFile::skip_comment_lines(int first) const {
  int number = first;
  while (number < first + max_comment_lines && trim(line(number)).starts_with('#')) ++number;
  return number;
}

std::string_view SourceFile::line(int number) const {
  if (number < 1 || number > std::ssize(lines_)) return "";
  std::string_view text = lines_[number - 1];
  if (text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

std::string SourceFile::reason_to_ignore(const Rule& rule, int line) const {
  const auto found = reasons_.find({line, &rule});
  return found == reasons_.end() ? "" : found->second;
}

}  // namespace mayfly::linter
