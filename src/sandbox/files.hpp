#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "mayfly/result.hpp"
#include "wire/messages.hpp"

/// The files that go into a sandbox and come out of it.
namespace mayfly {

/// A file, folder or symbolic link to put into a sandbox.
struct Upload {
  std::string path;            ///< It is relative to the workspace, or absolute.
  std::string_view content{};  ///< It must stay valid until the call that takes it has returned.
  wire::FileHeader::Placement placement = wire::FileHeader::direct;
  /// The type and permissions, as in st_mode. 0 means a regular file with the usual permissions.
  std::uint32_t mode = 0;
  std::string link_target{};
  std::uint32_t modified_seconds = 0;  ///< A regular file's time. 0 means the present time.
  wire::Texts metadata{};              ///< See wire/metadata.hpp.
};

/// A file, folder or symbolic link that came out of a sandbox. Its path has been checked to be
/// relative and plain. A link's target has not been checked, and must not be followed on the host.
struct CollectedFile {
  std::string path;
  std::string content{};
  std::uint32_t mode = 0;
  std::string link_target{};
  std::uint32_t modified_seconds = 0;
  wire::Texts metadata{};  ///< A run's changed files and the workspace's news come without it.
};

/// Returns the nearest time that a file can have on its way into or out of a sandbox.
[[nodiscard]] inline std::uint32_t clamp_file_time(std::int64_t unix_seconds) {
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(unix_seconds, 0, UINT32_MAX));
}

struct CollectedFiles {
  std::vector<CollectedFile> files;  ///< A folder comes before what is in it.
  std::vector<OmittedFile> omitted;
  std::vector<std::string> removed;
  /// At least this many more entries exist. There were too many, or their paths were too long.
  std::int64_t unlisted = 0;
};

/// Says which files to collect: all that is below a folder.
struct Selection {
  std::string folder{};          ///< Empty means the workspace.
  Bytes limit{};                 ///< Files that would pass this in sum are omitted.
  bool includes_caches = false;  ///< If false, `__pycache__` is left out.
};

/// The whole workspace at one moment. It is kept on the host, where the guest cannot change it.
struct Snapshot {
  std::vector<CollectedFile> files{};

  /// The uploads that put the files back. They refer to the snapshot.
  [[nodiscard]] std::vector<Upload> uploads() const {
    std::vector<Upload> all;
    all.reserve(files.size());
    for (const CollectedFile& file : files) {
      all.push_back({.path = file.path,
                     .content = file.content,
                     .mode = file.mode,
                     .link_target = file.link_target,
                     .metadata = file.metadata});
    }
    return all;
  }
};

/// How full a sandbox's scratch folders are, all together.
struct DiskUse {
  Bytes used{};  ///< This is the supervisor's word.
  Bytes size{};
};

/// How long a supervisor has to hand over that many bytes of files.
[[nodiscard]] inline std::chrono::seconds time_to_collect(Bytes size) {
  return std::chrono::seconds(5 + size.count / (4 * mib));
}

}  // namespace mayfly
