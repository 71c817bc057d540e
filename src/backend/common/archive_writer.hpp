#pragma once

#include <string>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly {

enum class ArchiveFormat { tar, cpio };

/// A file or a folder in an archive. Each is owned by root, and has the mode 0755.
struct ArchiveEntry {
  std::string path;
  std::string content{};
  bool is_folder = false;
};

/// Returns the bytes of a POSIX ustar or a "newc" cpio archive. Fails with "start_failed" if the
/// format cannot hold an entry.
[[nodiscard]] Expected<std::string> write_archive(ArchiveFormat format,
                                                  const std::vector<ArchiveEntry>& entries);

}  // namespace mayfly
