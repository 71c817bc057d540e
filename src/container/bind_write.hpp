#pragma once

#include "container/file_entry.hpp"
#include "container/host_file.hpp"
#include "container/synced_file.hpp"

namespace mayfly::container {

/// What a write took the place of.
enum class Overwritten { nothing_new, change_on_host };

/// Writes one regular file of the sandbox to its place at or below a bind's source, and records it
/// and any new folders in `synced`. The entry's path is not trusted.
[[nodiscard]] Expected<Overwritten> write_to_bind(const HostFile& source, const FileEntry& entry,
                                                  SyncedFiles& synced);

}  // namespace mayfly::container
