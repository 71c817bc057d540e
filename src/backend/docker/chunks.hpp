#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace mayfly::docker {

/// Splits the stream of an attached container into stdout and stderr. The stream is a series of
/// chunks. Each has a stream's number, three zeros, a big-endian size of four bytes, and the data.
class Chunks {
 public:
  /// Takes the stream's next bytes, and appends to `output` what they hold of stdout.
  void take(std::string_view bytes, std::string& output);
  /// Returns the first kibibyte of stderr.
  [[nodiscard]] const std::string& errors() const { return errors_; }

 private:
  /// Each of these takes a prefix of the bytes, and returns its size.
  std::size_t take_header(std::string_view bytes);
  std::size_t take_data(std::string_view bytes, std::string& output);

  std::string partial_header_;
  bool is_stdout_ = false;
  std::size_t data_left_ = 0;
  std::string errors_;
};

}  // namespace mayfly::docker
