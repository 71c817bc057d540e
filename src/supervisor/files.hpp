#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>

#include "supervisor/link.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Makes the folders that lead to a path. Returns 0, or an errno.
[[nodiscard]] int make_parents(const std::string& path);

using Visitor = std::function<void(const std::string& path, struct stat& status)>;

/// Visits what is below a folder, down to `depth` levels, and follows no link there. An empty
/// folder is the working one. Returns how many entries it could not reach.
wire::Number walk(const std::string& folder, wire::Number depth, const Visitor& visit);

/// Sends a file's frames. False if it was not all there to read; some may have been sent.
[[nodiscard]] bool send_file(Link& link, int fd, const wire::FileHeader& header);

}  // namespace mayfly::supervisor
