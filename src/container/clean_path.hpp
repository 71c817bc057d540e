#pragma once

#include <string>
#include <string_view>

namespace mayfly::container {

/// Removes ".", "..", repeated slashes and a last slash, as Docker does. The result is absolute.
/// It looks only at the text, and never at a filesystem.
[[nodiscard]] std::string clean_path(std::string_view path);

}  // namespace mayfly::container
