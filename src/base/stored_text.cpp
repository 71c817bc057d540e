#include "base/stored_text.hpp"

#include "base/text.hpp"

namespace mayfly {
namespace {

// A YAML or JSON file without a byte-order mark starts with an ASCII character, so the place of
// that character's zero byte gives the byte order (YAML 1.2, section 5.2; RFC 4627, section 3).
// yaml-cpp applies this rule too, but our checks of the text run before it does.
std::string_view implied_utf16_mark(std::string_view bytes) {
  if (bytes.size() < 2) return {};
  if (bytes[0] == '\0' && bytes[1] != '\0') return utf16_big_endian_mark;
  if (bytes[0] != '\0' && bytes[1] == '\0') return utf16_little_endian_mark;
  return {};
}

}  // namespace

Expected<std::string> decode_stored_text(std::string_view bytes) {
  std::string marked(implied_utf16_mark(bytes));
  marked += bytes;
  if (has_utf16_mark(marked)) return to_utf8(marked).map(convert_cr_line_ends);
  return convert_cr_line_ends(std::string(without_utf8_mark(bytes)));
}

}  // namespace mayfly
