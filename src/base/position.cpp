#include "base/position.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace mayfly {

Position position_after(Position position, std::string_view text) {
  const std::size_t last_break = text.rfind('\n');
  if (last_break != std::string_view::npos) {
    position.line += static_cast<int>(std::ranges::count(text, '\n'));
    position.column = 1;
    text.remove_prefix(last_break + 1);
  }
  position.column += static_cast<int>(count_characters(text));
  return position;
}

}  // namespace mayfly
