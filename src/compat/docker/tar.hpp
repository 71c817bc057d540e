#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "container/file_entry.hpp"
#include "mayfly/error.hpp"

namespace mayfly::compat::docker {

/// Reads an archive that a client uploads. Each entry's path is relative and normalised, and the
/// archive's own top folder ("./") is left out. Fails with "invalid_request", or with
/// "request_too_large" once the files pass the limit in sum or are too many.
[[nodiscard]] Expected<std::vector<container::FileEntry>> read_tar(std::string_view archive,
                                                                   Bytes limit);

/// Writes the entries in their order. All of them belong to the given user and group.
[[nodiscard]] std::string write_tar(std::span<const container::FileEntry> entries,
                                    std::uint32_t uid, std::uint32_t gid);

}  // namespace mayfly::compat::docker
