#pragma once

#include <string>
#include <string_view>

#include "lint/compose/interpolate.hpp"
#include "policy/yaml.hpp"

namespace mayfly::linter {

enum class EnvFormat {
  compose,  ///< Values can be quoted, and can use other variables.
  raw,      ///< Everything after the first "=" is the value.
};

/// Parses `.env` or an `env_file`. A value can use the variables of `outer`, which come first, and
/// the earlier ones of the file. Each result's `substitution` says where it is set. A problem never
/// quotes the file, because any part of it can be a secret.
[[nodiscard]] tl::expected<Variables, Problem> parse_env_file(std::string_view text,
                                                              const std::string& file,
                                                              EnvFormat format, const Lookup& outer,
                                                              Budget& budget);

/// Returns the linting process's own environment.
[[nodiscard]] Variables process_variables();

}  // namespace mayfly::linter
