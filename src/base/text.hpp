#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"

/// Functions on text. They keep no state, and a string_view that one returns points into its input.
namespace mayfly {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr std::string_view utf16_little_endian_mark = "\xFF\xFE";
constexpr std::string_view utf16_big_endian_mark = "\xFE\xFF";

/// Decodes a file or a message to UTF-8 without a byte-order mark. The bytes must be UTF-8, unless
/// they start with a UTF-16 byte-order mark. Line ends stay as they are.
///
/// Bytes that do not decode fail with "invalid_text". The message has no file name, so the caller
/// adds one, and its own error code. Policy files and key files use base/stored_text.hpp instead.
[[nodiscard]] Expected<std::string> to_utf8(std::string_view bytes);

[[nodiscard]] bool has_utf16_mark(std::string_view bytes);
[[nodiscard]] std::string_view without_utf8_mark(std::string_view bytes);

/// Turns each CR into LF in a text whose lines all end in CR alone. Any other text is unchanged.
[[nodiscard]] std::string convert_cr_line_ends(std::string text);

/// Returns the offset of the first byte that is not part of a valid UTF-8 character, or the size.
[[nodiscard]] std::size_t valid_utf8_prefix(std::string_view bytes);
[[nodiscard]] inline bool is_utf8(std::string_view bytes) {
  return valid_utf8_prefix(bytes) == bytes.size();
}

/// Counts the bytes at the end that belong to a character which is cut short: 0 to 3.
[[nodiscard]] std::size_t unfinished_utf8_suffix(std::string_view bytes);

/// Counts code points. The text may be invalid, or cut inside a character.
[[nodiscard]] std::size_t count_characters(std::string_view text);

/// One character of UTF-8 text. The size is 0 where the bytes are not a valid character.
struct CodePoint {
  char32_t value = 0;
  std::size_t size = 0;
};
[[nodiscard]] CodePoint first_code_point(std::string_view bytes);

/// Tells whether a character can end a line, steer a terminal, reorder the text around it or hide
/// in it.
[[nodiscard]] bool is_control(char32_t code_point);

/// Makes untrusted text safe to print on one line. Control characters and invalid bytes are
/// escaped, and whatever follows the first `limit` bytes becomes "...".
[[nodiscard]] std::string printable(std::string_view text, std::size_t limit = 2000);
/// Like printable with a limit of 200 bytes, and in single quotes.
[[nodiscard]] std::string quote(std::string_view text);

/// These two change ASCII letters only, whatever the locale.
[[nodiscard]] std::string to_lower(std::string_view text);
[[nodiscard]] std::string to_upper(std::string_view text);

/// Removes spaces, tabs and line ends from both ends.
[[nodiscard]] std::string_view trim(std::string_view text);
/// Splits at every separator. Empty parts are kept, so there is always at least one part.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
[[nodiscard]] std::string join(const std::vector<std::string>& parts,
                               std::string_view separator = ", ");
[[nodiscard]] inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
/// Tells whether a list such as "yes no maybe" has the word.
[[nodiscard]] bool is_one_of(std::string_view word, std::string_view list, char separator = ' ');
/// Tells whether the text is not empty and has only ASCII letters, digits and the extra characters.
[[nodiscard]] bool is_word(std::string_view text, std::string_view extra);

/// Parses a decimal number that has no sign and no leading zero.
[[nodiscard]] std::optional<std::int64_t> parse_whole(std::string_view text);

/// Returns the candidate that is the fewest edits away from the word, to suggest for a misspelling.
[[nodiscard]] std::string nearest(std::string_view word,
                                  const std::vector<std::string>& candidates);

}  // namespace mayfly
