#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "mayfly/error.hpp"

/// The cache holds what the backends without Docker keep on the host. Its location is MAYFLY_CACHE,
/// else /var/cache/mayfly for root, else ~/.cache/mayfly. Processes share it, and lock the folders
/// that they use.
namespace mayfly::cache {

/// Returns the path of a folder in the cache, and makes it if need be. Fails with "cache_unusable"
/// if another user could enter or replace it.
[[nodiscard]] Expected<std::string> folder(const std::string& name);

/// Returns that folder's path without a look at it. Nothing that is found there may be trusted.
[[nodiscard]] std::string unchecked_path(const std::string& name);

/// Whether this user has that folder. It makes nothing.
[[nodiscard]] bool exists(const std::string& name);

/// Returns a folder's name that stands for the text.
[[nodiscard]] std::string name_for(std::string_view text);

/// A folder that no sweep removes while this object holds its lock.
struct LockedFolder {
  std::string path;
  Fd lock;
};

/// Takes a lock that others may share. The result has no lock if the folder is gone.
[[nodiscard]] LockedFolder lock_shared(const std::string& path);
/// Takes the only lock, without waiting. The result has no lock if someone else holds one.
[[nodiscard]] LockedFolder try_lock_exclusive(const std::string& path);
/// Makes a new folder inside the cache's folder `kind`, and takes a shared lock on it.
[[nodiscard]] Expected<LockedFolder> create_locked(const std::string& kind,
                                                   const std::string& name);

/// Takes a shared lock on a folder inside `kind`. If the folder does not exist yet, `fill` writes
/// its contents under another name, so that nobody sees it half filled.
[[nodiscard]] Expected<LockedFolder> find_or_fill(
    const std::string& kind, const std::string& name,
    const std::function<Expected<void>(const std::string& folder)>& fill);

/// Returns the paths of a folder's entries, or none if it cannot be read.
[[nodiscard]] std::vector<std::string> entries(const std::string& path);

/// Removes as much of a folder as it can.
void remove_tree(const std::string& path);

}  // namespace mayfly::cache
