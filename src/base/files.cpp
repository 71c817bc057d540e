#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/write_all.hpp"

namespace mayfly {

Failure unreadable(const std::string& name) {
  const std::string cause = errno_text(errno);
  return fail("unreadable_file", fmt::format("cannot read {}: {}", quote(name), cause),
              "Check the path and its permissions.");
}

Expected<std::string> read_file(const std::string& path, Bytes limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return unreadable(path);
  return read_to_end(file.get(), path, limit);
}

Expected<std::string> read_to_end(int fd, const std::string& name, Bytes limit) {
  std::string bytes;
  std::array<char, 16 * kib> buffer;
  while (true) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return unreadable(name);
    if (std::ssize(bytes) + count > limit.count) {
      return fail("too_large",
                  fmt::format("{} is larger than the limit of {}", quote(name), format_size(limit)),
                  "Check that it is the right file, or make it smaller.");
    }
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

std::string read_start(const std::string& path, Bytes size) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string bytes(static_cast<std::size_t>(size.count), '\0');
  const ssize_t count = file ? read(file.get(), bytes.data(), bytes.size()) : 0;
  bytes.resize(count > 0 ? static_cast<std::size_t>(count) : 0);
  return bytes;
}

Failure unwritable(const std::string& path) {
  const std::string cause = errno_text(errno);
  return fail("unwritable_file", fmt::format("cannot write '{}': {}", printable(path), cause),
              "Check the folder's permissions, and the room on its disk.");
}

Expected<void> create_file(const std::string& path, std::string_view bytes, unsigned mode) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return unwritable(path);
  // The umask may have removed bits of the mode.
  if (fchmod(file.get(), mode) != 0) return unwritable(path);
  if (!write_all(file.get(), bytes)) return unwritable(path);
  return {};
}

std::string find_program(const std::string& name) {
  // The last two folders are where scripts/quickstart unpacks the programs that it downloads.
  const std::string folders = environment("PATH") +
                              ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
                              ":/var/lib/mayfly/programs/usr/sbin:/var/lib/mayfly/programs/usr/bin";
  for (const std::string_view folder : split(folders, ':')) {
    if (!folder.starts_with('/')) continue;
    std::string path = fmt::format("{}/{}", folder, name);
    struct stat status {};
    const bool is_file = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    if (is_file && access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace mayfly
