#pragma once

#include <string>
#include <string_view>

#include "mayfly/output.hpp"

namespace mayfly::compat::docker {

/// Which of a process's streams a client wants, and in which form.
struct OutputFormat {
  bool wants_stdout = false;
  bool wants_stderr = false;
  bool is_raw = false;  ///< A terminal's output has no frames.

  [[nodiscard]] bool wants(Stream stream) const {
    return stream == Stream::out ? wants_stdout : wants_stderr;
  }

  [[nodiscard]] const char* content_type() const {
    return is_raw ? "application/vnd.docker.raw-stream"
                  : "application/vnd.docker.multiplexed-stream";
  }

  /// A frame has the stream's number, three zeros, its size in four big-endian bytes, and the
  /// bytes.
  [[nodiscard]] std::string encode(Stream stream, std::string_view bytes) const {
    if (is_raw) return std::string(bytes);
    std::string frame{stream == Stream::out ? '\1' : '\2', '\0', '\0', '\0'};
    for (const unsigned shift : {24U, 16U, 8U, 0U})
      frame += static_cast<char>(bytes.size() >> shift);
    return frame.append(bytes);
  }
};

}  // namespace mayfly::compat::docker
