#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "container/host_file.hpp"

namespace mayfly::container {

/// What one path of a bind held when it was last copied, in either direction.
struct SyncedFile {
  std::uint32_t mode = 0;
  std::int64_t size = 0;
  std::string digest{};  ///< The hash of a file's content, or of a link's target.
  /// The host file's status, if any later change is sure to alter it.
  std::optional<struct stat> settled_status{};
};

/// The keys are paths relative to the bind's source.
using SyncedFiles = std::map<std::string, SyncedFile>;

/// Returns the type and the permissions, without the setuid and setgid bits.
[[nodiscard]] std::uint32_t copied_mode(std::uint32_t mode);

/// Returns the status, unless the file changed so lately that another change could get the same
/// times. Call it before reading the content.
[[nodiscard]] std::optional<struct stat> status_if_settled(const struct stat& status);

/// Tells whether a regular file with that status still has the content that was copied. It reads
/// the file only if the status cannot tell, and then renews `settled_status`.
[[nodiscard]] Expected<bool> has_synced_content(const HostFile& file, const struct stat& status,
                                                SyncedFile& synced);

}  // namespace mayfly::container
