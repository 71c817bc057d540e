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

struct BindScanOptions {
  const std::string& target;                 ///< The source's path in the sandbox.
  const std::vector<std::string>& left_out;  ///< These paths are relative to the source.
  const SyncedFiles& before;
  bool everything = false;  ///< Whether to read also what is the same as `before`.
  Bytes limit;
};

/// Walks a bind's source, and reads what has changed. Fails as BoundPath::send_changes does.
[[nodiscard]] Expected<BindScan> scan_bind(const HostFile& source, const BindScanOptions& options);

}  // namespace mayfly::container
