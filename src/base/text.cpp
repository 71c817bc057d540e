#include "base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <numeric>

namespace mayfly {
namespace {

bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_printable_ascii(char letter) { return letter >= ' ' && letter <= '~'; }

std::string escape_byte(char byte) {
  if (byte == '\n') return "\\n";
  return fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
}

// Computes the Levenshtein distance, and keeps only one row of its table.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0];
    ++row[0];
    for (std::size_t at = 1; at <= to.size(); ++at) {
      const std::size_t by_replacing = diagonal + (letter == to[at - 1] ? 0 : 1);
      const std::size_t by_deleting = row[at] + 1;
      const std::size_t by_inserting = row[at - 1] + 1;
      diagonal = row[at];
      row[at] = std::min({by_replacing, by_deleting, by_inserting});
    }
  }
  return row.back();
}

// An abbreviation counts as two edits at most, so that "mem" is close to "memory".
std::size_t spelling_distance(std::string_view word, std::string_view candidate) {
  const std::size_t edits = edit_distance(word, candidate);
  const bool is_abbreviation =
      word.size() > 2 && (candidate.starts_with(word) || word.starts_with(candidate));
  return is_abbreviation ? std::min<std::size_t>(edits, 2) : edits;
}

}  // namespace

std::string convert_cr_line_ends(std::string text) {
  if (!contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
  return text;
}

std::string printable(std::string_view text, std::size_t limit) {
  // Most text is plain ASCII, which is copied in one step.
  const std::string_view start = text.substr(0, limit);
  std::string out(start.begin(), std::ranges::find_if_not(start, is_printable_ascii));
  text.remove_prefix(out.size());

  while (!text.empty() && out.size() < limit) {
    const CodePoint next = first_code_point(text);
    if (next.size == 0 || is_control(next.value)) {
      out += escape_byte(text.front());
      text.remove_prefix(1);
    } else {
      out += text.substr(0, next.size);
      text.remove_prefix(next.size);
    }
  }
  if (!text.empty()) out += "...";
  return out;
}

std::string quote(std::string_view text) { return "'" + printable(text, 200) + "'"; }

std::string to_lower(std::string_view text) {
  std::string out(text);
  for (char& letter : out) {
    if (is_upper(letter)) letter = static_cast<char>(letter - 'A' + 'a');
  }
  return out;
}

std::string to_upper(std::string_view text) {
  std::string out(text);
  for (char& letter : out) {
    if (is_lower(letter)) letter = static_cast<char>(letter - 'a' + 'A');
  }
  return out;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  const std::size_t last = text.find_last_not_of(blanks);
  return text.substr(first, last - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const std::size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

bool is_one_of(std::string_view word, std::string_view list, char separator) {
  while (true) {
    const std::size_t end = list.find(separator);
    if (list.substr(0, end) == word) return true;
    if (end == std::string_view::npos) return false;
    list.remove_prefix(end + 1);
  }
}

bool is_word(std::string_view text, std::string_view extra) {
  const auto is_allowed = [&](char letter) {
    return is_lower(letter) || is_upper(letter) || is_digit(letter) ||
           extra.find(letter) != std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, is_allowed);
}

std::optional<std::int64_t> parse_whole(std::string_view text) {
  if (text.empty() || text.front() == '-') return std::nullopt;
  const bool has_leading_zero = text.size() > 1 && text.front() == '0';
  if (has_leading_zero) return std::nullopt;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  // The word is untrusted, and comparing takes time in proportion to its length.
  constexpr std::size_t max_compared = 64;
  const std::string lower = to_lower(word.substr(0, max_compared));
  const auto best = std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    return spelling_distance(lower, to_lower(candidate));
  });
  return best == candidates.end() ? "" : *best;
}

}  // namespace mayfly
