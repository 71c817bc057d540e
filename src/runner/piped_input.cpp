#include "runner/piped_input.hpp"

#include <unistd.h>

#include <cerrno>

namespace mayfly {

void PipedInput::copy_to(Process& process) {
  std::string bytes(wire::chunk_size, '\0');
  const ssize_t count = read(fd_, bytes.data(), bytes.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) {
    fd_ = -1;
    process.close_stdin();
    return;
  }
  bytes.resize(static_cast<std::size_t>(count));
  size_ += count;
  hash_.add(bytes);
  process.queue_input(std::move(bytes));
}

}  // namespace mayfly
