#include "sandbox/input.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace mayfly {

void Input::feed(Channel& channel, std::int64_t taken) {
  room_ += std::min(static_cast<std::size_t>(taken), wire::stdin_window - room_);
  const std::string_view part = data_.substr(0, room_);
  channel.send_chunks(wire::Type::input, part);
  data_.remove_prefix(part.size());
  room_ -= part.size();
  if (data_.empty() && fd_ < 0 && !std::exchange(ended_, true)) channel.send(wire::Type::input_end);
}

void Input::read_fd(Channel& channel) {
  std::string bytes(std::min(room_, wire::chunk_size), '\0');
  const ssize_t count = read(fd_, bytes.data(), bytes.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) {
    fd_ = -1;
    return feed(channel);
  }
  bytes.resize(static_cast<std::size_t>(count));
  room_ -= bytes.size();
  piped_size_ += count;
  piped_hash_.add(bytes);
  channel.send(wire::Type::input, std::move(bytes));
}

}  // namespace mayfly
