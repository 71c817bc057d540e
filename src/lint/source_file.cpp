#include "lint/source_file.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace mayfly::linter {
namespace {

constexpr std::string_view marker = "mayfly: ignore";

// Where a line's comment starts: at a # after white space, outside quotes.
std::size_t comment_start(std::string_view line) {
  char quote_mark = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char before = at == 0 ? ' ' : line[at - 1];
    if (quote_mark != 0) {
      if (line[at] == quote_mark && before != '\\') quote_mark = 0;
    } else if ((line[at] == '"' || line[at] == '\'') && contains(" \t[{,:", {&before, 1})) {
      quote_mark = line[at];
    } else if (line[at] == '#' && (before == ' ' || before == '\t')) {
      return at;
    }
  }
  return line.size();
}

}  // namespace

SourceFile::SourceFile(std::string text) : text_(std::move(text)), lines_(split(text_, '\n')) {
  if (!contains(text_, marker)) return;
  for (int number = 1; number <= std::ssize(lines_); ++number) read_ignore(number);
}

void SourceFile::read_ignore(int number) {
  const std::string_view text = line(number);
  const std::size_t start = comment_start(text);
  const std::size_t found = text.find(marker, start);
  if (found == std::string_view::npos) return;
  const std::string_view rest = text.substr(found + marker.size());
  const std::size_t dashes = std::min(rest.find("--"), rest.size());
  const std::string_view reason = trim(rest.substr(std::min(dashes + 2, rest.size())));
  const Position at{number, static_cast<int>(count_characters(text.substr(0, start))) + 1};
  if (reason.empty()) return bad_ignores_.push_back({at, "this ignore gives no reason", ""});
  int covered = number;
  if (trim(text.substr(0, start)).empty()) {
    while (covered < number + 20 && trim(line(covered)).starts_with('#')) ++covered;
  }
  for (const std::string_view name : split(rest.substr(0, dashes), ',')) {
    const Rule* rule = find_rule(trim(name));
    if (rule != nullptr && rule->check != nullptr) {
      reasons_[{covered, rule}] = reason;
    } else {
      bad_ignores_.push_back({at, quote(trim(name)) + " is no rule that can be ignored", ""});
    }
  }
}

std::string_view SourceFile::line(int number) const {
  const std::string_view text =
      number >= 1 && number <= std::ssize(lines_) ? lines_[number - 1] : "";
  return text.substr(0, text.size() - (text.ends_with('\r') ? 1 : 0));
}

std::string SourceFile::reason_to_ignore(const Rule& rule, int line) const {
  const auto found = reasons_.find({line, &rule});
  return found == reasons_.end() ? "" : found->second;
}

}  // namespace mayfly::linter
