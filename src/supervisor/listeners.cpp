#include "supervisor/listeners.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

namespace mayfly::supervisor {
namespace {

Fd listen_at(const sockaddr* address, socklen_t size) {
  Fd listener(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(listener.get(), address, size) != 0 || listen(listener.get(), 256) != 0) return {};
  return listener;
}

}  // namespace

Fd listen_for_python() {
  const sockaddr_un address{AF_UNIX, "\0mayfly"};
  return listen_at(reinterpret_cast<const sockaddr*>(&address),
                   offsetof(sockaddr_un, sun_path) + sizeof "mayfly");
}

Fd listen_on_loopback(wire::Number port) {
  const sockaddr_in address{
      AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
  return listen_at(reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

Fd accept_from(const Fd& listener) {
  return Fd(listener ? accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)
                     : -1);
}

}  // namespace mayfly::supervisor
