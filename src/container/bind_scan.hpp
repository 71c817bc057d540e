#pragma once

#include "container/bound_path.hpp"
#include "container/host_file.hpp"
#include "container/synced_file.hpp"

namespace mayfly::container {

/// The limit on how deep a path may lie below a bind's source.
constexpr std::size_t max_bind_depth = 64;

struct BindScan {
  BoundPath::Changes changes;
  SyncedFiles synced;  ///< What the source holds now.
};

/// Walks a bind's source, and reads what differs from `before`, or else everything. The target is
/// the source's path in the sandbox. Fails as BoundPath::read_changes does.
[[nodiscard]] Expected<BindScan> scan_bind(const HostFile& source, const std::string& target,
                                           const SyncedFiles& before, bool everything, Bytes limit);

}  // namespace mayfly::container
