#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

/// The memory through which a Python that prints in many small pieces sends its stdout. A write
/// there costs no system call, and the supervisor can still read it after the process was killed.
/// preload/ is the writing side, and supervisor/shared_output.hpp the reading side.
namespace mayfly::wire {

/// A writer offers a buffer in a datagram to this abstract socket. The datagram holds the inode
/// number of the writer's stdout, and the descriptor of a memory file that is sealed against
/// shrinking.
constexpr std::string_view output_socket_name{"\0mayfly-output", 14};

/// A ring of bytes. Whatever is in it was written before whatever is in the stdout pipe, so a
/// writer may add to it only while that pipe is empty.
struct OutputBuffer {
  static constexpr std::uint64_t capacity = std::uint64_t{256} * 1024;

  std::atomic<std::uint64_t> written;  ///< It counts every byte that was ever added.
  std::atomic<std::uint64_t> taken;    ///< It counts those that the supervisor has sent on.
  std::atomic<bool> has_reader;
  std::array<char, capacity> bytes;
};

}  // namespace mayfly::wire
