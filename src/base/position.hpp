#pragma once

#include <string_view>

namespace mayfly {

/// A place in a file. Lines and columns count characters from 1.
struct Position {
  int line = 1;
  int column = 1;
};

/// Returns the position just past a text that starts at `position`.
[[nodiscard]] Position position_after(Position position, std::string_view text);

}  // namespace mayfly
