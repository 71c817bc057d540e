#pragma once

#include <sys/stat.h>

#include <string>

#include "wire/messages.hpp"

/// What a file has beside its bytes: its status, its metadata and, for a link, its target.
namespace mayfly::supervisor {

/// Reads the metadata of what the path leads to, as far as the guest's user may read it. Returns
/// false, and gives none, if there is more than wire::max_metadata_size.
[[nodiscard]] bool read_metadata(const std::string& path, wire::Texts& metadata);
/// Gives an open file or folder the metadata. Returns 0, or an errno.
[[nodiscard]] int write_metadata(int fd, const wire::Texts& metadata);

/// Fills in all of an entry but its path, from what lstat has said. It fails as read_metadata does.
[[nodiscard]] bool describe_entry(const std::string& path, const struct stat& status,
                                  wire::Entry& entry);

}  // namespace mayfly::supervisor
