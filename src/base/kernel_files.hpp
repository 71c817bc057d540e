#pragma once

#include <fcntl.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/write_all.hpp"

/// Reads and writes the kernel's small files, such as those of /proc and cgroups. These functions
/// need no library, so the static programs use them too.
namespace mayfly {

/// Returns up to the next 16KiB of a file, or an empty string if it cannot be read.
[[nodiscard]] inline std::string read_small_file(const Fd& file) {
  if (!file) return {};
  std::array<char, 16384> bytes;
  const ssize_t count = read(file.get(), bytes.data(), bytes.size());
  if (count <= 0) return {};
  return {bytes.data(), static_cast<std::size_t>(count)};
}

[[nodiscard]] inline std::string read_small_file(const std::string& path) {
  return read_small_file(Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
}

/// Writes to a file that exists. If it returns false, errno says why.
inline bool write_small_file(const std::string& path, std::string_view value) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file && write_all(file.get(), value);
}

/// Returns the number after a key in a file of "key value" lines, or -1 if the key is absent.
[[nodiscard]] inline long long read_counter(const std::string& path, const std::string& key) {
  const std::string text = "\n" + read_small_file(path);
  const std::string line_start = "\n" + key + " ";
  const std::size_t at = text.find(line_start);
  if (at == std::string::npos) return -1;
  return std::strtoll(&text[at + line_start.size()], nullptr, 10);
}

/// Kills the processes whose ids a file lists, each with a space or a line break after it.
inline void kill_listed(const Fd& file) {
  const std::string list = read_small_file(file);
  const char* next = list.c_str();
  while (true) {
    char* end = nullptr;
    const long pid = std::strtol(next, &end, 10);
    if (end == next) return;
    // An id with nothing after it was cut short by the read, and would name another process.
    if (*end == '\0') return;
    // A process of another PID namespace is listed as 0.
    if (pid > 1) kill(static_cast<pid_t>(pid), SIGKILL);
    next = end;
  }
}

inline void kill_listed(const std::string& path) {
  kill_listed(Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
}

}  // namespace mayfly
