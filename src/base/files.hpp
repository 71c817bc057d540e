#pragma once

#include <string>
#include <string_view>

#include "base/units.hpp"
#include "mayfly/error.hpp"

namespace mayfly {

/// Reads a whole file. Fails with "unreadable_file", or "too_large" as soon as it passes the limit.
[[nodiscard]] Expected<std::string> read_file(const std::string& path, Bytes limit);

/// Like read_file, from a descriptor that stays open. The name appears in error messages.
[[nodiscard]] Expected<std::string> read_to_end(int fd, const std::string& name, Bytes limit);

/// Returns a file's first bytes, or an empty string if it cannot be read.
[[nodiscard]] std::string read_start(const std::string& path, Bytes size);

/// These two make the errors "unreadable_file" and "unwritable_file" from the current errno.
[[nodiscard]] tl::unexpected<Error> unreadable(const std::string& name);
[[nodiscard]] tl::unexpected<Error> unwritable(const std::string& path);

/// Creates a file with exactly that mode. Fails with "unwritable_file", also if the file exists.
[[nodiscard]] Expected<void> create_file(const std::string& path, std::string_view bytes,
                                         unsigned mode = 0600);

/// Searches PATH and then the system's folders. Returns an absolute path, or an empty string.
[[nodiscard]] std::string find_program(const std::string& name);

/// Returns an environment variable, or an empty string if it is not set.
[[nodiscard]] std::string environment(const char* name);

}  // namespace mayfly
