#include "backend/docker/chunks.hpp"

#include "base/units.hpp"

namespace mayfly::docker {

void Chunks::take(std::string_view bytes, std::string& output) {
  constexpr std::size_t header_size = 8;
  while (!bytes.empty()) {
    const bool in_header = header_.size() < header_size;
    const auto part = bytes.substr(0, in_header ? header_size - header_.size() : left_);
    bytes.remove_prefix(part.size());
    if (in_header) {
      header_ += part;
      if (header_.size() < header_size) break;
      for (const unsigned char byte : header_.substr(4)) left_ = left_ << 8U | byte;
    } else {
      left_ -= part.size();
      if (header_[0] == 1) output += part;
      if (header_[0] != 1) errors_ += part.substr(0, kib - errors_.size());
    }
    if (left_ == 0) header_.clear();
  }
}

}  // namespace mayfly::docker
