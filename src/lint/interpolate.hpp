#pragma once

#include <string>
#include <string_view>

namespace mayfly::linter {

/// Expands $VAR and ${VAR:-default} as Compose does when no variable is set. HOME becomes "~", and
/// any other variable without a default becomes `unknown_text`.
[[nodiscard]] std::string interpolate(std::string_view text);

}  // namespace mayfly::linter
