#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "base/fd.hpp"
#include "wire/output_buffer.hpp"

namespace mayfly::supervisor {

/// The reading side of a wire::OutputBuffer. The guest can change all of that memory at any time,
/// but that spoils only its own output.
class SharedOutput {
 public:
  /// Takes the next offer from the socket. Gives nothing if there is none, or if it is malformed.
  [[nodiscard]] static std::optional<SharedOutput> receive(const Fd& socket);

  /// The writer's stdout is the pipe with this inode number.
  [[nodiscard]] std::uint64_t pipe_inode() const { return pipe_inode_; }
  /// Lets the writer use the buffer, until this object is destroyed.
  void start_reading() { buffer_->has_reader = true; }

  [[nodiscard]] std::size_t unread_size() const;
  /// Gives up to that many of the unread bytes. It gives fewer where the ring wraps around.
  [[nodiscard]] std::string_view peek(std::size_t size) const;
  void consume(std::size_t size);

 private:
  struct Unmap {
    void operator()(wire::OutputBuffer* buffer) const;
  };

  SharedOutput(wire::OutputBuffer* buffer, std::uint64_t pipe_inode)
      : buffer_(buffer), pipe_inode_(pipe_inode) {}

  std::unique_ptr<wire::OutputBuffer, Unmap> buffer_;
  std::uint64_t pipe_inode_;
  std::uint64_t taken_ = 0;
};

}  // namespace mayfly::supervisor
