#pragma once

#include <string_view>

#include "lint/model.hpp"

/// Pure functions that recognise secrets, by their names or by their form.
namespace mayfly::linter {

/// Whether the text contains a known kind of token, a private key, or a URL with a password.
[[nodiscard]] bool has_secret_shape(std::string_view text);

/// Whether an environment variable's value is a secret that is written out in the file.
[[nodiscard]] bool is_secret(const Variable& variable);

/// Whether a line of a file could show a secret if it were printed. This check needs no parsed
/// file, so it also covers files in which no rule could look for secrets.
[[nodiscard]] bool may_show_secret(std::string_view line);

}  // namespace mayfly::linter
