#pragma once

#include <string>
#include <string_view>

namespace mayfly::docker {

/// Takes apart an attach stream. Each chunk is a stream's number, three zeros, a big-endian size,
/// and the data.
class Chunks {
 public:
  /// Appends to `output` what the next bytes hold of stdout.
  void take(std::string_view bytes, std::string& output);
  /// The start of stderr.
  [[nodiscard]] const std::string& errors() const { return errors_; }

 private:
  std::string header_;
  std::size_t left_ = 0;
  std::string errors_;
};

}  // namespace mayfly::docker
