#pragma once

#include <functional>
#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly {

/// What an image has at a path.
struct ImageEntry {
  enum class Kind { absent, folder, link, file };
  Kind kind = Kind::absent;
  std::string link_target{};
};

/// Looks up an absolute path in an image. Only the path's last part can be a symbolic link.
using ImageLookup = std::function<Expected<ImageEntry>(const std::string& path)>;

/// Returns the look-up for an image that is unpacked at `root`. It only reads.
[[nodiscard]] ImageLookup lookup_in_folder(std::string root);

/// Where a sandbox's scratch folders are mounted in its image.
struct MountPoints {
  /// The paths have no symbolic link, so a runtime that works outside the sandbox's root cannot be
  /// led out of it. Folders whose paths lead to the same place have become one.
  Mounts mounts;
  /// The paths that must be made in the root, because the image lacks them.
  std::vector<std::string> missing{};
};

/// Follows the scratch folders' paths through the spec's image, as a process inside it would. Fails
/// with "bad_image" if a path meets a file, or leads where no scratch folder can be.
[[nodiscard]] Expected<MountPoints> find_mount_points(const SandboxSpec& spec,
                                                      const ImageLookup& look_up);

}  // namespace mayfly
