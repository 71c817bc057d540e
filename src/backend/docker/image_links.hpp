#pragma once

#include <map>
#include <mutex>
#include <stop_token>
#include <string>

#include "backend/common/recent_values.hpp"
#include "backend/docker/engine.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly::docker {

/// Knows the symbolic links of images that are in the way of scratch folders. gVisor cannot mount
/// through one, so it must be given the path that the link leads to. Only a container shows an
/// image's files, so they are looked at only after a start has failed. Thread-safe.
class ImageLinks {
 public:
  explicit ImageLinks(Engine& engine) : engine_(engine) {}

  /// Returns the spec with each scratch folder where the known links lead. It asks no engine.
  [[nodiscard]] SandboxSpec follow(SandboxSpec spec);

  /// Learns the links from a container of the spec's image. Fails with "bad_image" if the image
  /// has no place for one of the spec's scratch folders.
  [[nodiscard]] Expected<void> learn(const SandboxSpec& spec, const std::string& container_id,
                                     const std::stop_token& stop);

 private:
  using Targets = std::map<std::string, std::string>;  // By the link's path.

  Engine& engine_;
  std::mutex mutex_;
  RecentValues<std::string, Targets> links_;  // By the image's id.
};

}  // namespace mayfly::docker
