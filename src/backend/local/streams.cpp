#include "backend/local/streams.hpp"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/fail.hpp"

namespace mayfly::local {
namespace {

// The host reads from its end, and the sandbox writes to the other.
Expected<SocketPair> make_error_stream(ErrorStream kind) {
  if (kind == ErrorStream::socket) return make_socket_pair();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return no_streams();
  return SocketPair{Fd(ends[0]), Fd(ends[1])};
}

}  // namespace

Failure no_streams() {
  return fail_retryable("start_failed", "cannot make a sandbox's streams: " + errno_text(errno),
                        "Raise this process's limit on open files.");
}

Expected<SocketPair> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) return no_streams();
  return SocketPair{Fd(ends[0]), Fd(ends[1])};
}

// Unlike pipes, sockets raise no SIGPIPE here, and the guest cannot reopen them through /proc.
Expected<SandboxEnds> open_streams(Streams& streams, ErrorStream kind) {
  auto frames = make_socket_pair();
  if (!frames) return failure(frames);
  auto errors = make_error_stream(kind);
  if (!errors) return failure(errors);
  streams.output = std::move(frames->ours);
  streams.errors = std::move(errors->ours);
  fcntl(streams.output.get(), F_SETFL, O_NONBLOCK);
  fcntl(streams.errors.get(), F_SETFL, O_NONBLOCK);
  return SandboxEnds{std::move(frames->theirs), std::move(errors->theirs)};
}

int poll_until(const Fd& socket, short events, Deadline deadline) {
  pollfd watched{socket.get(), events, 0};
  TEMP_FAILURE_RETRY(poll(&watched, 1, millis_until(deadline)));
  return watched.revents;
}

bool has_hung_up(const Fd& socket) { return (poll_until(socket, 0, Deadline()) & POLLHUP) != 0; }

}  // namespace mayfly::local
