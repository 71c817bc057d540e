#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>

#include "wire/messages.hpp"

/// Walks and changes the sandbox's folders.
namespace mayfly::supervisor {

/// Makes the folders that lead to a path. Returns 0, or an errno.
[[nodiscard]] int make_parents(const std::string& path);

/// Whether a walk visits the folders named `__pycache__`.
enum class Caches { skip, visit };

using Visitor = std::function<void(const std::string& path, struct stat& status)>;

/// Visits what is below a folder, down to `depth` levels, without following links. An empty name
/// means the workspace. Returns how many entries it could not reach.
wire::Number walk(const std::string& folder, wire::Number depth, const Visitor& visit,
                  Caches caches = Caches::skip);

/// Removes all that is in a folder, whatever permissions the guest has set. Returns 0, or an errno.
[[nodiscard]] int empty_folder(const std::string& path);
/// Like empty_folder, and it also removes the path itself, which need not be a folder.
[[nodiscard]] int remove_with_contents(const std::string& path);

}  // namespace mayfly::supervisor
