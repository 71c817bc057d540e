#pragma once

#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "container/context.hpp"
#include "plan/image_info.hpp"
#include "sandbox/kind.hpp"
#include "service/caller.hpp"

namespace mayfly::container {

/// Whether an image has a folder at a path. The key is the image's id and the path.
struct KnownFolders {
  std::mutex mutex;
  std::map<std::pair<std::string, std::string>, bool> answers;
};

/// The images that a policy allows its containers. Clients learn nothing of the others.
/// Thread-safe.
class Images {
 public:
  Images(Context context, KnownFolders& known_folders)
      : context_(std::move(context)), known_folders_(known_folders) {}

  [[nodiscard]] Expected<std::vector<ImageInfo>> list(const std::stop_token& stop);
  /// Finds an image by a name, an id or the start of an id. The first of its names is the one to
  /// launch it by. Fails with "forbidden" or "no_such_image".
  [[nodiscard]] Expected<ImageInfo> find(const std::string& reference, const std::stop_token& stop);
  /// Pulls the image, unless the host has it. Returns whether it was pulled.
  [[nodiscard]] Expected<bool> pull(const std::string& name, service::Caller& caller);

  /// Whether the image has a folder at the path. The first call for a path takes a sandbox of the
  /// shape to find that out.
  [[nodiscard]] Expected<bool> has_folder(const ImageInfo& image, const std::string& path,
                                          const ContainerShape& shape, service::Caller& caller);

 private:
  [[nodiscard]] Expected<ImageInfo> find_by_name(const std::string& name,
                                                 const std::stop_token& stop);
  [[nodiscard]] Expected<ImageInfo> find_by_id(const std::string& id, const std::stop_token& stop);
  [[nodiscard]] Failure not_allowed(const std::string& reference) const;

  const Context context_;
  KnownFolders& known_folders_;
};

}  // namespace mayfly::container
