#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <numeric>

namespace mayfly {
namespace {

unsigned byte_at(std::string_view bytes, std::size_t at) {
  return static_cast<unsigned char>(bytes[at]);
}

struct Character {
  std::size_t needed;  // 0 where the first byte starts no character
  std::size_t valid;   // how many of those bytes are there and right
};

Character first_character(std::string_view bytes) {
  const unsigned lead = byte_at(bytes, 0);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {0, 0};
  const std::size_t needed = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  std::size_t valid = 1;
  for (; valid < std::min(needed, bytes.size()); ++valid, low = 0x80, high = 0xBF) {
    if (byte_at(bytes, valid) < low || byte_at(bytes, valid) > high) break;
  }
  return {needed, valid};
}

std::optional<std::string> from_utf16(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) return std::nullopt;
  const auto unit = [&](std::size_t at) -> char32_t {
    return big_endian ? byte_at(bytes, at) << 8U | byte_at(bytes, at + 1)
                      : byte_at(bytes, at + 1) << 8U | byte_at(bytes, at);
  };
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t point = unit(at);
    if (point >= 0xD800 && point <= 0xDFFF) {
      at += 2;
      if (point > 0xDBFF || at >= bytes.size() || (unit(at) & 0xFC00U) != 0xDC00) return {};
      point = 0x10000 + ((point - 0xD800) << 10U) + (unit(at) - 0xDC00);
    }
    append_utf8(out, point);
  }
  return out;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at <= to.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

std::string shift_letters(std::string_view text, char from, char to) {
  std::string out(text);
  for (char& letter : out) {
    if (letter >= from && letter <= from + ('z' - 'a'))
      letter = static_cast<char>(letter - from + to);
  }
  return out;
}

}  // namespace

std::size_t valid_utf8_prefix(std::string_view bytes) {
  std::size_t at = 0;
  while (at < bytes.size()) {
    if (byte_at(bytes, at) < 0x80) {
      ++at;
      continue;
    }
    const Character next = first_character(bytes.substr(at));
    if (next.needed == 0 || next.valid < next.needed) break;
    at += next.needed;
  }
  return at;
}

std::size_t unfinished_utf8_suffix(std::string_view bytes) {
  for (std::size_t size = 1; size <= std::min<std::size_t>(3, bytes.size()); ++size) {
    const Character last = first_character(bytes.substr(bytes.size() - size));
    if (last.needed > size && last.valid == size) return size;
  }
  return 0;
}

std::size_t count_characters(std::string_view utf8) {
  return static_cast<std::size_t>(std::ranges::count_if(
      utf8, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; }));
}

void append_utf8(std::string& out, char32_t code_point) {
  if (code_point < 0x80) {
    out += static_cast<char>(code_point);
    return;
  }
  unsigned following = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> following) | (code_point >> (6 * following)));
  while (following-- > 0)
    out += static_cast<char>(0x80U | ((code_point >> (6 * following)) & 0x3FU));
}

std::string decode_text(std::string_view bytes) {
  std::optional<std::string> decoded;
  if (bytes.starts_with("\xEF\xBB\xBF")) {
    decoded = bytes.substr(3);
  } else if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    decoded = from_utf16(bytes.substr(2), bytes[0] == '\xFE');
  } else if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    // No mark, but every format that we read starts with an ASCII character.
    decoded = from_utf16(bytes, bytes[0] == 0);
  }
  std::string text = decoded ? std::move(*decoded) : std::string(bytes);
  if (contains(text, "\r") && !contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
  return text;
}

CodePoint first_code_point(std::string_view bytes) {
  const Character character = first_character(bytes);
  if (character.needed == 0 || character.valid < character.needed) return {};
  const std::size_t size = character.needed;
  char32_t value = size == 1 ? byte_at(bytes, 0) : byte_at(bytes, 0) & (0x7FU >> size);
  for (std::size_t at = 1; at < size; ++at) value = value << 6U | (byte_at(bytes, at) & 0x3FU);
  return {value, size};
}

bool is_control(char32_t code_point) {
  const auto within = [&](char32_t first, char32_t last) {
    return code_point >= first && code_point <= last;
  };
  const bool c0_or_c1 = code_point < 0x20 || within(0x7F, 0x9F);
  const bool line_separator = within(0x2028, 0x2029);
  const bool bidirectional = code_point == 0x061C || within(0x200E, 0x200F) ||
                             within(0x202A, 0x202E) || within(0x2066, 0x2069);
  // Not the joiners, U+200C and U+200D, which Persian and emoji need.
  const bool invisible = code_point == 0x200B || within(0x2060, 0x2064) || code_point == 0xFEFF;
  return c0_or_c1 || line_separator || bidirectional || invisible;
}

std::string printable(std::string_view text, std::size_t limit) {
  const std::string_view start = text.substr(0, limit);
  std::string out(start.begin(), std::ranges::find_if(start, [](unsigned char byte) {
                    return byte < 0x20 || byte >= 0x7F;
                  }));
  text.remove_prefix(out.size());
  while (!text.empty() && out.size() < limit) {
    const CodePoint next = first_code_point(text);
    const bool plain = next.size > 0 && !is_control(next.value);
    if (plain) {
      out += text.substr(0, next.size);
    } else {
      out += text.front() == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte_at(text, 0));
    }
    text.remove_prefix(plain ? next.size : 1);
  }
  return text.empty() ? out : out + "...";
}

std::string quote(std::string_view text) { return "'" + printable(text, 200) + "'"; }

std::string to_lower(std::string_view text) { return shift_letters(text, 'A', 'a'); }

std::string to_upper(std::string_view text) { return shift_letters(text, 'a', 'A'); }

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; (at = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

bool is_one_of(std::string_view word, std::string_view list, char separator) {
  return std::ranges::count(split(list, separator), word) > 0;
}

bool is_word(std::string_view text, std::string_view extra) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || extra.find(letter) != std::string_view::npos;
  });
}

std::optional<std::int64_t> parse_whole(std::string_view text) {
  if (text.empty() || text[0] == '-' || (text[0] == '0' && text.size() > 1)) return std::nullopt;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string lower = to_lower(word.substr(0, 64));
  const auto best = std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    const std::string other = to_lower(candidate);
    // "mem" means "memory", however many letters are missing.
    const bool shares_start =
        lower.size() > 2 && (other.starts_with(lower) || lower.starts_with(other));
    return std::min<std::size_t>(edit_distance(lower, other), shares_start ? 2 : SIZE_MAX);
  });
  return best == candidates.end() ? "" : *best;
}

}  // namespace mayfly
