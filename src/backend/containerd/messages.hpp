#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend/common/owner.hpp"

/// Writes and reads the protobuf messages of containerd's API that mayfly uses. These functions do
/// no I/O. A reply that is malformed reads as empty.
namespace mayfly::containerd {

struct Shim {
  std::string name{};
  std::string program{};  ///< What the standard shim starts. If empty, the shim chooses.
};

struct Container {
  std::string name{};
  Labels labels{};
  std::string image{};
  Shim shim{};
  std::string oci_spec{};
};

/// The paths of a task's standard streams.
struct Fifos {
  std::string input;
  std::string output;
  std::string errors;
};

/// The folders of an overlay mount.
struct Overlay {
  std::string lower;
  std::string upper;
  std::string work;
};

/// Returns a request that has only the name of a container, a task or an image, or a blob's digest.
[[nodiscard]] std::string request_by_name(const std::string& name);
[[nodiscard]] std::string create_container_request(const Container& container);
[[nodiscard]] std::string create_task_request(const std::string& name, const Fifos& fifos,
                                              const std::optional<Overlay>& root);
/// Returns a request that sends the signal to every process of the task.
[[nodiscard]] std::string kill_all_request(const std::string& name, std::uint32_t signal);

/// Reads the reply to Version/Version.
[[nodiscard]] std::string read_version(std::string_view reply);
/// Reads the names and labels in the reply to Containers/List.
[[nodiscard]] std::vector<Container> read_containers(std::string_view reply);
/// Reads the digest of the image's manifest in the reply to Images/Get.
[[nodiscard]] std::string read_image_digest(std::string_view reply);
/// Reads the digest of each image's manifest, by the image's name, in the reply to Images/List.
[[nodiscard]] std::map<std::string, std::string> read_image_digests(std::string_view reply);
/// Reads the data in one of the replies to Content/Read.
[[nodiscard]] std::string read_blob_part(std::string_view reply);

}  // namespace mayfly::containerd
