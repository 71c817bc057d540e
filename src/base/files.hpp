#pragma once

#include <string>

#include "base/units.hpp"
#include "mayfly/error.hpp"

namespace mayfly {

/// A file's bytes. Fails with "unreadable_file", or "too_large" as soon as it passes the limit.
[[nodiscard]] Expected<std::string> read_file(const std::string& path, Bytes limit);

/// Likewise from an open descriptor; the name is for messages.
[[nodiscard]] Expected<std::string> read_to_end(int fd, const std::string& name, Bytes limit);

/// "unreadable_file" and "unwritable_file", for the present errno.
[[nodiscard]] tl::unexpected<Error> unreadable(const std::string& name);
[[nodiscard]] tl::unexpected<Error> unwritable(const std::string& path);

/// Makes a file that does not exist yet.
[[nodiscard]] Expected<void> create_file(const std::string& path, std::string_view bytes,
                                         unsigned mode = 0600);

/// A program's absolute path, from PATH and then the system's folders; empty if there is none.
[[nodiscard]] std::string find_program(const std::string& name);

/// An environment variable; empty if it is not set.
[[nodiscard]] std::string environment(const char* name);

}  // namespace mayfly
