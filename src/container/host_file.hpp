#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>

#include "base/fail.hpp"
#include "base/fd.hpp"

/// These functions reach files on the host, and never follow a link.
namespace mayfly::container {

/// A name in an open folder.
struct HostFile {
  int folder = -1;  ///< The descriptor belongs to the caller.
  std::string name;
  std::string path;  ///< The whole path on the host, for messages.
};

/// Owns the folder that a HostFile is in.
struct FoundHostFile {
  Fd folder;
  HostFile file;
};

/// Opens each folder of a clean, absolute path in turn. The last name need not exist.
[[nodiscard]] Expected<FoundHostFile> find_host_file(const std::string& path);

/// Returns the status of the name itself. Its mode is 0 if the name does not exist.
[[nodiscard]] Expected<struct stat> status_of(const HostFile& file);

/// The access is O_PATH or O_RDONLY.
[[nodiscard]] Expected<Fd> open_host_folder(const HostFile& file, int access);

/// The access is O_RDONLY or O_WRONLY. It fails for all but a regular file, and gives its status.
[[nodiscard]] Expected<Fd> open_regular_file(const HostFile& file, int access, struct stat& status);

/// Makes the error "forbidden" from errno, or "invalid_request" if the file does not exist.
[[nodiscard]] Failure host_file_failure(std::string_view verb, const std::string& path);

/// Makes the error "forbidden" for a link where a folder or a file is needed.
[[nodiscard]] Failure link_in_bind(const std::string& path);

}  // namespace mayfly::container
