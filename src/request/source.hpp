#pragma once

#include <string>
#include <string_view>

namespace mayfly {

/// The text of the file that a request's code becomes: no byte-order mark, Unix line ends, and
/// without the Markdown fence if the code is one whole fence.
[[nodiscard]] std::string source_text(std::string_view code, bool unwrap_fence = true);

}  // namespace mayfly
