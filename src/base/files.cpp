#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace mayfly {
namespace {

Failure unreadable(const std::string& name, int error) {
  return fail("unreadable_file", fmt::format("cannot read {}: {}", quote(name), errno_text(error)),
              "Check the path and its permissions.");
}

}  // namespace

Expected<std::string> read_file(const std::string& path, Bytes limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return unreadable(path, errno);
  return read_to_end(file.get(), path, limit);
}

Expected<std::string> read_to_end(int fd, const std::string& name, Bytes limit) {
  std::string bytes;
  std::array<char, 16 * kib> buffer;
  while (true) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return unreadable(name, errno);
    if (std::ssize(bytes) + count > limit.count) {
      return fail("too_large",
                  fmt::format("{} is larger than the limit of {}", quote(name), format_size(limit)),
                  "Check that it is the right file, or make it smaller.");
    }
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace mayfly
