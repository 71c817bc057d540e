#pragma once

#include <cstddef>

#include "lint/scripts/script.hpp"
#include "lint/scripts/shell_programs.hpp"

namespace mayfly::linter::scripts {

/// Whether the words start with `docker run` or `docker create`, or a variant, and go on with an
/// option or an expansion. A sentence such as "docker run failed" does not.
[[nodiscard]] bool looks_like_run_command(Words words, std::string_view file_text);

/// If the words start with `docker run` or `docker create`, or a variant, this adds the container
/// to the script and returns the number of words up to and including the image. Otherwise it
/// returns 0. `start` is the offset of the whole command, which can begin with a wrapper.
std::size_t read_run_command(Words words, std::size_t start, Script& script);

}  // namespace mayfly::linter::scripts
