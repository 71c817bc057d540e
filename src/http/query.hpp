#pragma once

#include <string>
#include <string_view>

namespace mayfly::http {

/// Decodes a name or a value of a URL's query: "+" is a space, and "%XX" is a byte.
[[nodiscard]] std::string decode_query_part(std::string_view encoded);

}  // namespace mayfly::http
