#pragma once

#include <sys/socket.h>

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
/// Makes the streams of a new sandbox, and puts the host's ends into `streams`.
[[nodiscard]] Expected<SandboxEnds> open_streams(Streams& streams);

/// Waits for one of poll's events. Returns those that have come, which is 0 after the deadline.
[[nodiscard]] int poll_until(const Fd& socket, short events, Deadline deadline);
/// Whether every process has closed the socket's other end.
[[nodiscard]] bool has_hung_up(const Fd& socket);

}  // namespace mayfly::local
