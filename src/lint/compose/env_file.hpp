#pragma once

#include <string>
#include <string_view>

#include "lint/compose/interpolate.hpp"
#include "lint/source_file.hpp"
#include "policy/yaml.hpp"

namespace mayfly::linter {

enum class EnvFormat {
  compose,  ///< Values can be quoted, and can use other variables.
  raw,      ///< Everything after the first "=" is the value.
};

/// Returns a file's text for parse_env_file. Compose reads the bytes as they are: they need not be
/// UTF-8, and a carriage return ends no line. Only UTF-16, which Compose refuses, is decoded.
[[nodiscard]] std::string_view env_file_text(const SourceFile& file);

/// Parses `.env` or an `env_file`. A variable that a value uses is looked up in `outer`, then in
/// the lines above, and then in the `earlier` files' variables. Each result's `substitution` says
/// where it is set. A problem never quotes the file, because any part of it can be a secret.
[[nodiscard]] tl::expected<Variables, Problem> parse_env_file(std::string_view text,
                                                              const std::string& file,
                                                              EnvFormat format, const Lookup& outer,
                                                              Budget& budget,
                                                              const Variables& earlier = {});

/// Returns the linting process's own environment.
[[nodiscard]] Variables process_variables();

}  // namespace mayfly::linter
