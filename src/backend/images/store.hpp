#pragma once

#include <memory>

#include "backend/common/cache.hpp"
#include "backend/images/formats.hpp"

/// The store holds the cache's unpacked root filesystems. A name is a link to a folder that never
/// changes.
namespace mayfly::images {

/// The engine that an image was copied from, and its version there. Both are empty for an import.
struct Origin {
  std::string engine;
  std::string version;
};

/// An unpacked image. Its files stay as long as this object does, even if its name moves on.
struct CachedImage {
  std::string name;
  Settings settings;
  Origin origin;
  cache::LockedFolder folder;

  [[nodiscard]] std::string root() const { return folder.path + "/root"; }
};
using ImagePtr = std::shared_ptr<const CachedImage>;

/// Returns null if the cache has none of that name.
[[nodiscard]] Expected<ImagePtr> find(const std::string& name);

/// Returns every image that has a name.
[[nodiscard]] Expected<std::vector<ImagePtr>> find_all();

/// Returns a text that changes whenever one of the names comes to mean another image.
[[nodiscard]] std::string fingerprint(const std::vector<std::string>& names);

using Unpack = std::function<Expected<Settings>(const std::string& folder)>;

/// Adds an image. The name keeps its old meaning unless all went well.
[[nodiscard]] Expected<ImagePtr> add(const std::string& name, const Origin& origin,
                                     const Unpack& unpack);

/// Removes a name. Returns false if there was none.
[[nodiscard]] Expected<bool> remove_name(const std::string& name);

/// Removes the folders that have no name and no user. Returns their paths.
std::vector<std::string> remove_unused();

}  // namespace mayfly::images
