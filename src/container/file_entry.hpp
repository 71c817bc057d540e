#pragma once

#include <cstdint>
#include <string>

#include "mayfly/session.hpp"

namespace mayfly::container {

/// A regular file, a folder or a symbolic link on its way into or out of a container.
struct FileEntry {
  std::string path;
  std::uint32_t mode = 0;  ///< The type and permissions, as in st_mode.
  std::string content{};
  std::string link_target{};
  std::int64_t modified_seconds = 0;
};

struct PathInfo : FileInfo {
  std::string link_target{};  ///< The absolute path to which a link leads.
};

}  // namespace mayfly::container
