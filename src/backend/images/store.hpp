#pragma once

#include <memory>

#include "backend/common/cache.hpp"
#include "backend/images/formats.hpp"

/// The cache's unpacked root filesystems. A name is a link to a folder that never changes.
namespace mayfly::images {

/// Where an image was copied from, and what that engine called its version. Empty for an import.
struct Origin {
  std::string engine;
  std::string version;
};

/// An image's files stay for as long as this does, even if its name moves on.
struct CachedImage {
  std::string name;
  Settings settings;
  Origin origin;
  cache::LockedFolder folder;

  [[nodiscard]] std::string root() const { return folder.path + "/root"; }
};
using ImagePtr = std::shared_ptr<const CachedImage>;

/// Null if the cache has none of that name.
[[nodiscard]] Expected<ImagePtr> find(const std::string& name);

/// Text that changes whenever one of the names comes to mean another image.
[[nodiscard]] std::string fingerprint(const std::vector<std::string>& names);

using Unpack = std::function<Expected<Settings>(const std::string& folder)>;

/// Adds an image. The name keeps its old meaning unless all went well.
[[nodiscard]] Expected<ImagePtr> add(const std::string& name, const Origin& origin,
                                     const Unpack& unpack);

/// Takes a name away. False if there was none.
[[nodiscard]] Expected<bool> forget(const std::string& name);

/// Removes the folders that have no name and no user. Returns their paths.
std::vector<std::string> collect();

}  // namespace mayfly::images
