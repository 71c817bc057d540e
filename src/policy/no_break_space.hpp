#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace mayfly {

/// Adds a hint to a problem's fix if the text at fault has a no-break space. Text that is copied
/// from a web page often has some. They look like spaces, but YAML reads them as part of a word.
[[nodiscard]] inline std::string with_no_break_space_hint(std::string fix, std::string_view text) {
  if (contains(text, "\u00A0")) fix += " Replace no-break spaces (U+00A0) with ordinary spaces.";
  return fix;
}

}  // namespace mayfly
