#include "wire/frames.hpp"

namespace mayfly::wire {

void append_frame(std::string& out, Type type, std::string_view payload) {
  out += static_cast<char>(type);
  for (unsigned shift = 0; shift < 32; shift += 8)
    out += static_cast<char>(payload.size() >> shift);
  out += payload;
}

std::size_t payload_size(std::string_view header) {
  std::size_t size = 0;
  for (std::size_t at = 4; at > 0; --at) size = size << 8U | static_cast<unsigned char>(header[at]);
  return size;
}

void FrameReader::feed(std::string_view bytes) {
  if (broken_) return;
  buffer_.erase(0, used_);
  used_ = 0;
  buffer_ += bytes;
}

std::optional<Frame> FrameReader::next() {
  const std::string_view rest = std::string_view(buffer_).substr(used_);
  if (broken_ || rest.size() < header_size) return std::nullopt;
  const auto type = static_cast<Type>(rest[0]);
  const std::size_t size = payload_size(rest);
  broken_ = type < Type::file || type > Type::started || size > max_payload_;
  if (broken_ || rest.size() < header_size + size) return std::nullopt;
  used_ += header_size + size;
  return Frame{type, rest.substr(header_size, size)};
}

}  // namespace mayfly::wire
