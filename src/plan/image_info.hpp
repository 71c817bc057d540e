#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace mayfly {

/// An image as its author built it. A sandbox may run a copy of it that has Python's bytecode.
struct ImageInfo {
  std::string id;                    ///< "sha256:" and 64 digits.
  std::vector<std::string> names{};  ///< In Docker's short form, such as "python:3.12-slim".
  std::int64_t created_seconds = 0;
  std::int64_t size = 0;
  std::vector<std::string> entrypoint{};
  std::vector<std::string> command{};
  std::vector<std::string> env{};
  std::string directory{};
  std::vector<std::string> volumes{};
  std::string stop_signal{};
  std::map<std::string, std::string> labels{};
};

}  // namespace mayfly
