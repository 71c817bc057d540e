#pragma once

#include <sys/socket.h>

#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/time.hpp"
#include "mayfly/error.hpp"

namespace mayfly::local {

/// The host's ends of a sandbox's standard streams. None of them blocks.
struct Streams {
  Fd output;
  Fd input;  ///< Not set if `output` is a socket, which goes both ways.
  Fd errors;
};

/// Returns the error for a stream that could not be made, from the current errno.
[[nodiscard]] Failure no_streams();

struct SocketPair {
  Fd ours;
  Fd theirs;
};
[[nodiscard]] Expected<SocketPair> make_socket_pair(int type = SOCK_STREAM);

/// A sandbox's ends of its streams.
struct SandboxEnds {
  Fd frames;  ///< This is both its stdin and its stdout.
  Fd errors;
};
/// A virtual machine's console writes one byte at a time. A socket is full after a few hundred such
/// writes, and the machine would then stall, so a console needs a pipe.
enum class ErrorStream { socket, pipe };
/// Makes the streams of a new sandbox, and puts the host's ends into `streams`.
[[nodiscard]] Expected<SandboxEnds> open_streams(Streams& streams,
                                                 ErrorStream kind = ErrorStream::socket);

/// Waits for one of poll's events. Returns those that have come, which is 0 after the deadline.
[[nodiscard]] int poll_until(const Fd& socket, short events, Deadline deadline);
/// Whether every process has closed the socket's other end.
[[nodiscard]] bool has_hung_up(const Fd& socket);

}  // namespace mayfly::local
