#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "mayfly/error.hpp"

/// What the backends without Docker keep on the host. Processes share it, through locks on folders.
namespace mayfly::cache {

/// A folder of the cache, which is made if need be, and which no other user can enter. The cache is
/// MAYFLY_CACHE, else /var/cache/mayfly for root, else ~/.cache/mayfly.
[[nodiscard]] Expected<std::string> folder(const std::string& name);

/// Whether this user has that folder. It makes nothing.
[[nodiscard]] bool exists(const std::string& name);

/// A folder that no sweep takes while this lives.
struct Held {
  std::string path;
  Fd lock;
};

/// Holds a folder along with others. The lock is empty if the folder is gone.
[[nodiscard]] Held hold(const std::string& path);
/// Holds a folder alone. The lock is empty if someone else has it.
[[nodiscard]] Held seize(const std::string& path);
/// Makes a new folder in one of the cache's, and holds it.
[[nodiscard]] Expected<Held> make(const std::string& kind, const std::string& name);

/// Holds the folder of that name, which `fill` makes in another place if nobody has yet.
[[nodiscard]] Expected<Held> find_or_fill(
    const std::string& kind, const std::string& name,
    const std::function<Expected<void>(const std::string& folder)>& fill);

/// The paths in a folder; none if it cannot be read.
[[nodiscard]] std::vector<std::string> entries(const std::string& path);

void remove_tree(const std::string& path);

}  // namespace mayfly::cache
