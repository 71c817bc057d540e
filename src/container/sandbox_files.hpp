#pragma once

#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/fail.hpp"
#include "container/file_entry.hpp"
#include "sandbox/sandbox.hpp"

/// These functions move entries with absolute paths into and out of a sandbox.
namespace mayfly::container {

/// Follows a link. Fails with "file_not_found" or "file_refused".
[[nodiscard]] Expected<PathInfo> stat_path(Sandbox& sandbox, const std::string& path,
                                           const std::stop_token& stop);

struct Tree {
  std::vector<FileEntry> entries;  ///< The top comes first, and a folder before what is in it.
  bool is_whole = true;            ///< It is false if files were too large or too many.
};

/// Reads a file, or a folder with all that is below it but pipes and sockets.
[[nodiscard]] Expected<Tree> read_tree(Sandbox& sandbox, const std::string& path, Bytes limit,
                                       const std::stop_token& stop);
/// Reads what is below a folder that is known to exist, in one round trip.
[[nodiscard]] Expected<Tree> read_below(Sandbox& sandbox, const std::string& folder, Bytes limit,
                                        const std::stop_token& stop);

/// Writes the entries over whatever is there. The scratch folders, and the folders that lead to
/// them, stay as they are.
[[nodiscard]] Expected<void> write_entries(Sandbox& sandbox, std::span<const FileEntry> entries,
                                           const std::stop_token& stop);

[[nodiscard]] Failure too_much_to_copy(const std::string& path, Bytes limit);

}  // namespace mayfly::container
