#pragma once

#include <string>

#include "base/units.hpp"
#include "mayfly/error.hpp"

namespace mayfly {

/// A file's bytes. Fails with "unreadable_file", or "too_large" as soon as it passes the limit.
[[nodiscard]] Expected<std::string> read_file(const std::string& path, Bytes limit);

/// Likewise from an open descriptor; the name is for messages.
[[nodiscard]] Expected<std::string> read_to_end(int fd, const std::string& name, Bytes limit);

/// An environment variable; empty if it is not set.
[[nodiscard]] std::string environment(const char* name);

}  // namespace mayfly
