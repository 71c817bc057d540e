#pragma once

#include <string>
#include <string_view>

namespace mayfly {

/// Returns the content of the source file for a request's code. It drops a byte-order mark, turns
/// CRLF into LF, and unwraps code that is one whole Markdown fence. A binary module is unchanged.
[[nodiscard]] std::string source_text(std::string_view code, bool unwrap_fence = true);

[[nodiscard]] std::string crlf_to_lf(std::string_view bytes);

}  // namespace mayfly
