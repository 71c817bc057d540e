#include "http/unix_listener.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::http {
namespace {

constexpr mode_t socket_mode = 0660;

Fd new_unix_socket() { return Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

// Whether the path is a socket that a process has left behind.
bool is_stale(const sockaddr_un& address) {
  struct stat status {};
  if (lstat(address.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  const Fd probe = new_unix_socket();
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  return connect(probe.get(), generic, sizeof address) != 0 && errno == ECONNREFUSED;
}

}  // namespace

Expected<std::unique_ptr<UnixListener>> UnixListener::listen(const std::string& path) {
  const auto cannot_listen = [&](const std::string& cause, const std::string& fix) {
    return fail("listen_failed", fmt::format("cannot listen on {}: {}", quote(path), cause), fix);
  };
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) {
    return cannot_listen("the path is too long",
                         fmt::format("Use at most {} bytes.", sizeof address.sun_path - 1));
  }
  path.copy(address.sun_path, path.size());
  if (is_stale(address)) unlink(path.c_str());

  Fd socket = new_unix_socket();
  const int descriptor = socket.get();
  if (bind(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    if (errno == EADDRINUSE) {
      return cannot_listen("a server listens there, or it is another kind of file",
                           "Stop that server, or pick another path.");
    }
    return cannot_listen(errno_text(errno), "Pick a path in a folder that this user can write to.");
  }
  auto listener = std::make_unique<UnixListener>(path, std::move(socket));
  // Nobody can connect before the socket listens, so the mode is set in time.
  if (chmod(path.c_str(), socket_mode) != 0 || ::listen(descriptor, SOMAXCONN) != 0) {
    return cannot_listen(errno_text(errno), "Pick another path.");
  }
  return listener;
}

UnixListener::~UnixListener() { unlink(path_.c_str()); }

}  // namespace mayfly::http
