#pragma once

#include <fcntl.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string>

#include "base/fd.hpp"
#include "base/write_all.hpp"

/// Small files, such as those of /proc and cgroups. The static programs use these too.
namespace mayfly {

/// The start of a file; empty if it cannot be read.
[[nodiscard]] inline std::string read_small_file(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 16384> bytes;
  const ssize_t count = file ? read(file.get(), bytes.data(), bytes.size()) : 0;
  return {bytes.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
}

/// Writes to a file that exists. On false, errno says why.
inline bool set_value(const std::string& path, std::string_view value) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file && write_all(file.get(), value);
}

/// The number after a key in a file of "key value" lines; -1 if it is not there.
[[nodiscard]] inline long long read_counter(const std::string& path, const std::string& key) {
  const std::string text = "\n" + read_small_file(path);
  const std::size_t at = text.find("\n" + key + " ");
  return at == std::string::npos ? -1 : std::strtoll(&text[at + key.size() + 2], nullptr, 10);
}

/// Kills the processes whose ids a file lists, each with a space or a line break after it.
inline void kill_listed(const std::string& path) {
  const std::string list = read_small_file(path);
  char* end = nullptr;
  // One of another PID namespace shows as 0, and one that the read cut short has nothing after it.
  for (const char* at = list.c_str();; at = end) {
    const long pid = std::strtol(at, &end, 10);
    if (end == at || *end == '\0') return;
    if (pid > 1) kill(static_cast<pid_t>(pid), SIGKILL);
  }
}

}  // namespace mayfly
