#pragma once

#include <functional>
#include <span>
#include <string>

#include "mayfly/error.hpp"

namespace mayfly::batch {

/// Puts the next bytes of a file into the buffer and returns their number, which is 0 at the end.
using ByteSource = std::function<Expected<std::size_t>(std::span<char> buffer)>;

/// Opens a regular file, which is decompressed as it is read if it is in gzip's format. Opening and
/// reading fail with "unreadable_file".
[[nodiscard]] Expected<ByteSource> open_input(const std::string& path);

/// Reads a descriptor's bytes as they are. The descriptor must stay open. The name is for messages.
[[nodiscard]] ByteSource bytes_of(int fd, const std::string& name);

}  // namespace mayfly::batch
