#pragma once

#include <optional>
#include <string_view>

namespace mayfly {

/// Reads a signal as Docker does: a number, or a name in any case, with or without "SIG".
[[nodiscard]] std::optional<int> parse_signal(std::string_view text);

}  // namespace mayfly
