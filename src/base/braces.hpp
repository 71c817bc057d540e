#pragma once

#include <cstddef>
#include <string_view>

namespace mayfly {

/// Returns the offset of the brace that closes the one at the start, or the text's size.
[[nodiscard]] inline std::size_t find_closing_brace(std::string_view text) {
  int open_braces = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '{') ++open_braces;
    if (text[at] == '}') --open_braces;
    if (open_braces == 0) return at;
  }
  return text.size();
}

}  // namespace mayfly
