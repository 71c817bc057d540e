#include "wire/frames.hpp"

namespace mayfly::wire {
namespace {

constexpr std::size_t id_offset = 1;
constexpr std::size_t size_offset = 5;

void append_uint32(std::string& out, std::uint32_t value) {
  for (unsigned byte = 0; byte < sizeof value; ++byte)
    out += static_cast<char>(value >> (8 * byte));
}

std::uint32_t read_uint32(std::string_view bytes) {
  std::uint32_t value = 0;
  for (unsigned byte = 0; byte < sizeof value; ++byte) {
    value |= std::uint32_t{static_cast<unsigned char>(bytes[byte])} << (8 * byte);
  }
  return value;
}

}  // namespace

void append_frame(std::string& out, const Frame& frame) {
  out += static_cast<char>(frame.type);
  append_uint32(out, frame.id);
  append_uint32(out, static_cast<std::uint32_t>(frame.payload.size()));
  out += frame.payload;
}

void append_frame(std::string& out, Type type, std::string_view payload) {
  append_frame(out, {type, sandbox_id, payload});
}

std::size_t payload_size(std::string_view header) {
  return read_uint32(header.substr(size_offset));
}

void FrameReader::feed(std::string_view bytes) {
  if (!broken_) buffer_to_fill() += bytes;
}

std::string& FrameReader::buffer_to_fill() {
  buffer_.erase(0, used_);
  used_ = 0;
  return buffer_;
}

std::optional<Frame> FrameReader::next() {
  const std::string_view rest = std::string_view(buffer_).substr(used_);
  if (broken_ || rest.size() < header_size) return std::nullopt;
  const auto type = static_cast<Type>(rest[0]);
  const std::size_t size = payload_size(rest);
  broken_ = type < first_type || type > last_type || size > max_payload_;
  if (broken_ || rest.size() < header_size + size) return std::nullopt;
  used_ += header_size + size;
  return Frame{type, read_uint32(rest.substr(id_offset)), rest.substr(header_size, size)};
}

}  // namespace mayfly::wire
