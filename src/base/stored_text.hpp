#pragma once

#include <string>
#include <string_view>

#include "mayfly/error.hpp"

namespace mayfly {

/// Decodes a policy, a key file, or a file for lint, which may be a policy. All other text goes
/// through to_utf8.
///
/// Policies and key files also allow UTF-16 without a byte-order mark, and lines that end in CR
/// alone. Broken UTF-16 fails with "invalid_text". UTF-8 is not validated here, because the YAML
/// and JSON parsers do that and report the line and column.
[[nodiscard]] Expected<std::string> decode_stored_text(std::string_view bytes);

}  // namespace mayfly
