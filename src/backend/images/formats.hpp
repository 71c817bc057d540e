#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "mayfly/error.hpp"
#include "plan/image_info.hpp"

/// These functions unpack an image from an archive or a content store into "root" in a folder.
namespace mayfly::images {

/// What an image has beside its files.
struct Settings {
  std::string id;
  std::vector<std::string> env;
  /// The image as its author built it. Its id is another if the files are a copy with bytecode.
  ImageInfo original{};
};

/// Returns the name as containerd spells it, such as docker.io/library/python:3.12-slim.
[[nodiscard]] std::string full_name(const std::string& name);

/// Unpacks a root filesystem's tar, the output of `docker save`, or an OCI archive. If that has
/// several images, the one called `name` is taken. The file "-" is stdin.
[[nodiscard]] Expected<Settings> unpack_archive(const std::string& file, const std::string& name,
                                                const std::string& folder,
                                                const std::stop_token& stop);

using BlobReader = std::function<Expected<Fd>(const std::string& digest)>;

/// Unpacks the image whose manifest, or index of platforms, has the digest.
[[nodiscard]] Expected<Settings> unpack_blobs(const BlobReader& read, const std::string& digest,
                                              const std::string& name, const std::string& folder,
                                              const std::stop_token& stop);

/// Describes that same image, and reads none of its layers. The description has no names.
[[nodiscard]] Expected<ImageInfo> describe_blobs(const BlobReader& read, const std::string& digest,
                                                 const std::string& name);

/// Fails with "bad_image" unless an image for that system and architecture can run here.
[[nodiscard]] Expected<void> check_platform(const std::string& name, const std::string& system,
                                            const std::string& machine);

}  // namespace mayfly::images
