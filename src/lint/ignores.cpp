#include "lint/ignores.hpp"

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

int skip_comment_lines(const SourceFile& file, int first) {
  int number = first;
  while (number < first + max_comment_lines && trim(file.line(number)).starts_with('#')) ++number;
  return number;
}

}  // namespace

Ignores::Ignores(const SourceFile& file) {
  if (!file.text() || !contains(*file.text(), marker)) return;
  for (int number = 1; number <= file.line_count(); ++number) read_line(file, number);
}

void Ignores::read_line(const SourceFile& file, int number) {
  const std::string_view text = file.line(number);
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
    bad_comments_.push_back({position, "this ignore gives no reason", ""});
    return;
  }

  const bool stands_alone = trim(before_comment).empty();
  const int covered_line = stands_alone ? skip_comment_lines(file, number) : number;
  for (const std::string_view item : split(directive.substr(0, separator_at), ',')) {
    const std::string_view name = trim(item);
    const Rule* rule = find_rule(name);
    if (rule != nullptr && can_be_ignored(*rule)) {
      reasons_[{covered_line, rule}] = reason;
    } else {
      bad_comments_.push_back({position, quote(name) + " is no rule that can be ignored", ""});
    }
  }
}

std::string Ignores::reason(const Rule& rule, int line) const {
  const auto found = reasons_.find({line, &rule});
  return found == reasons_.end() ? "" : found->second;
}

}  // namespace mayfly::linter
