// The functions of base/text.hpp that deal with encodings and code points.

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <string>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly {
namespace {

constexpr std::size_t max_character_size = 4;

Failure invalid_text(std::string message) {
  return fail("invalid_text", std::move(message), "Save or send it as UTF-8 text.");
}

bool starts_character(char byte) {
  // The second and later bytes of a character have the form 10xxxxxx.
  return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U;
}

// The bytes start with a UTF-16 byte-order mark.
Expected<std::string> utf16_to_utf8(std::string_view bytes) {
  if (bytes.size() % 2 != 0) {
    return invalid_text("the text is marked as UTF-16, but has an odd number of bytes");
  }
  const bool big_endian = bytes.starts_with(utf16_big_endian_mark);
  bytes.remove_prefix(utf16_big_endian_mark.size());
  std::u16string units;
  units.reserve(bytes.size() / 2);
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    const unsigned first = static_cast<unsigned char>(bytes[at]);
    const unsigned second = static_cast<unsigned char>(bytes[at + 1]);
    units += static_cast<char16_t>(big_endian ? (first << 8U) | second : (second << 8U) | first);
  }
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    return invalid_text("the text is marked as UTF-16, but has half of a surrogate pair");
  }
}

}  // namespace

Expected<std::string> to_utf8(std::string_view bytes) {
  if (has_utf16_mark(bytes)) return utf16_to_utf8(bytes);
  const std::string_view text = without_utf8_mark(bytes);
  const std::string_view valid = text.substr(0, valid_utf8_prefix(text));
  if (valid.size() < text.size()) {
    const auto line = std::ranges::count(valid, '\n') + 1;
    return invalid_text(fmt::format("line {} is not valid UTF-8", line));
  }
  return std::string(text);
}

bool has_utf16_mark(std::string_view bytes) {
  return bytes.starts_with(utf16_little_endian_mark) || bytes.starts_with(utf16_big_endian_mark);
}

std::string_view without_utf8_mark(std::string_view bytes) {
  if (bytes.starts_with(utf8_mark)) bytes.remove_prefix(utf8_mark.size());
  return bytes;
}

std::size_t valid_utf8_prefix(std::string_view bytes) {
  return static_cast<std::size_t>(utf8::find_invalid(bytes.begin(), bytes.end()) - bytes.begin());
}

std::size_t unfinished_utf8_suffix(std::string_view bytes) {
  const std::size_t longest = std::min(max_character_size - 1, bytes.size());
  for (std::size_t size = 1; size <= longest; ++size) {
    const std::string_view suffix = bytes.substr(bytes.size() - size);
    if (!starts_character(suffix.front())) continue;
    try {
      utf8::peek_next(suffix.begin(), suffix.end());
      return 0;
    } catch (const utf8::not_enough_room&) {
      return size;
    } catch (const utf8::exception&) {
      return 0;
    }
  }
  return 0;
}

std::size_t count_characters(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

CodePoint first_code_point(std::string_view bytes) {
  if (valid_utf8_prefix(bytes.substr(0, max_character_size)) == 0) return {};
  std::string_view::const_iterator after = bytes.begin();
  const char32_t value = utf8::next(after, bytes.end());
  return {.value = value, .size = static_cast<std::size_t>(after - bytes.begin())};
}

bool is_control(char32_t code_point) {
  const auto within = [&](char32_t first, char32_t last) {
    return code_point >= first && code_point <= last;
  };
  const bool c0_or_c1 = code_point < 0x20 || within(0x7F, 0x9F);
  const bool line_separator = within(0x2028, 0x2029);
  const bool bidirectional = code_point == 0x061C || within(0x200E, 0x200F) ||
                             within(0x202A, 0x202E) || within(0x2066, 0x2069);
  // The joiners U+200C and U+200D are invisible too, but Persian and emoji need them.
  const bool invisible = code_point == 0x200B || within(0x2060, 0x2064) || code_point == 0xFEFF;
  return c0_or_c1 || line_separator || bidirectional || invisible;
}

}  // namespace mayfly
