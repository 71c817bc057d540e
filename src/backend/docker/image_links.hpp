#pragma once

#include <cstddef>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>

#include "backend/common/mount_points.hpp"
#include "backend/common/recent_values.hpp"
#include "backend/docker/engine.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly::docker {

/// Knows the symbolic links of images that are in the way of scratch folders. gVisor cannot mount
/// through one, so it must be given the path that the link leads to. Only a container shows an
/// image's files, so what one has shown is kept. Thread-safe.
class ImageLinks {
 public:
  explicit ImageLinks(Engine& engine) : engine_(engine) {}

  /// Returns the spec with each scratch folder where the known links lead. It asks no engine.
  [[nodiscard]] SandboxSpec follow(SandboxSpec spec);

  /// Learns the links from a container of the spec's image. Fails with "bad_image" if the image
  /// has no place for one of the spec's scratch folders.
  [[nodiscard]] Expected<void> learn(const SandboxSpec& spec, const std::string& container_id,
                                     const std::stop_token& stop);

  /// Does the same, but leaves out what is at a scratch folder's own path. gVisor can mount the
  /// folder in the place of a link or a file there.
  [[nodiscard]] Expected<void> learn_above_folders(const SandboxSpec& spec,
                                                   const std::string& container_id,
                                                   const std::stop_token& stop);

 private:
  using Place = std::pair<std::string, std::string>;  // An image's id, and a path in that image.

  static constexpr std::size_t max_places = 1024;

  Expected<ImageEntry> look_up(const Place& place, const std::string& container_id,
                               const std::stop_token& stop);

  Engine& engine_;
  std::mutex mutex_;
  RecentValues<Place, ImageEntry, max_places> entries_;
};

}  // namespace mayfly::docker
