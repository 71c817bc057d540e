#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mayfly {

/// The offset of the first byte that is not part of a valid UTF-8 character, or the size.
[[nodiscard]] std::size_t valid_utf8_prefix(std::string_view bytes);
[[nodiscard]] inline bool is_utf8(std::string_view bytes) {
  return valid_utf8_prefix(bytes) == bytes.size();
}

/// How many bytes at the end are the start of a character that more bytes could complete.
[[nodiscard]] std::size_t unfinished_utf8_suffix(std::string_view bytes);

[[nodiscard]] std::size_t count_characters(std::string_view utf8);
void append_utf8(std::string& out, char32_t code_point);

/// A text file's bytes without a byte-order mark, and as UTF-8 if they were UTF-16. If all its
/// lines end in CR, they end in LF. Other bytes, and UTF-16 that is broken, are left as they are.
[[nodiscard]] std::string decode_text(std::string_view bytes);

/// One character of UTF-8 text. The size is 0 where the bytes are not a valid character.
struct CodePoint {
  char32_t value = 0;
  std::size_t size = 0;
};
[[nodiscard]] CodePoint first_code_point(std::string_view bytes);

/// Whether a character can end a line, steer a terminal, reorder the text around it or hide in it.
[[nodiscard]] bool is_control(char32_t code_point);

/// Someone else's text made fit for one line: control characters and invalid bytes are escaped.
[[nodiscard]] std::string printable(std::string_view text, std::size_t limit = 2000);
/// printable, short, and in quotes.
[[nodiscard]] std::string quote(std::string_view text);

[[nodiscard]] std::string to_lower(std::string_view text);
[[nodiscard]] std::string to_upper(std::string_view text);
[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
[[nodiscard]] std::string join(const std::vector<std::string>& parts,
                               std::string_view separator = ", ");
[[nodiscard]] inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
[[nodiscard]] bool is_one_of(std::string_view word, std::string_view list, char separator = ' ');
/// Whether the text is not empty and has only ASCII letters, digits and the extra characters.
[[nodiscard]] bool is_word(std::string_view text, std::string_view extra);

/// A decimal number with no sign and no leading zero.
[[nodiscard]] std::optional<std::int64_t> parse_whole(std::string_view text);

/// The candidate that the fewest edits turn the word into.
[[nodiscard]] std::string nearest(std::string_view word,
                                  const std::vector<std::string>& candidates);

}  // namespace mayfly
