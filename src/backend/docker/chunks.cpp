#include "backend/docker/chunks.hpp"

#include "base/units.hpp"

namespace mayfly::docker {
namespace {

constexpr std::size_t header_size = 8;
constexpr std::size_t size_offset = 4;
constexpr char stdout_number = 1;
constexpr std::size_t max_errors_size = kib;

}  // namespace

void Chunks::take(std::string_view bytes, std::string& output) {
  while (!bytes.empty()) {
    const std::size_t taken = data_left_ == 0 ? take_header(bytes) : take_data(bytes, output);
    bytes.remove_prefix(taken);
  }
}

std::size_t Chunks::take_header(std::string_view bytes) {
  const std::string_view part = bytes.substr(0, header_size - partial_header_.size());
  partial_header_ += part;
  if (partial_header_.size() == header_size) {
    is_stdout_ = partial_header_.front() == stdout_number;
    for (const unsigned char byte : partial_header_.substr(size_offset)) {
      data_left_ = (data_left_ << 8U) | byte;
    }
    partial_header_.clear();
  }
  return part.size();
}

std::size_t Chunks::take_data(std::string_view bytes, std::string& output) {
  const std::string_view part = bytes.substr(0, data_left_);
  data_left_ -= part.size();
  if (is_stdout_) {
    output += part;
  } else {
    errors_ += part.substr(0, max_errors_size - errors_.size());
  }
  return part.size();
}

}  // namespace mayfly::docker
