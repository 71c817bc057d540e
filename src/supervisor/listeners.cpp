#include "supervisor/listeners.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <string_view>

namespace mayfly::supervisor {
namespace {

constexpr int backlog = 256;

Fd listen_at(const sockaddr* address, socklen_t size) {
  Fd listener(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(listener.get(), address, size) != 0) return {};
  if (listen(listener.get(), backlog) != 0) return {};
  return listener;
}

}  // namespace

Fd listen_for_python() {
  // An abstract name starts with a NUL, and the address's size says where it ends.
  using namespace std::string_view_literals;
  constexpr std::string_view name = "\0mayfly"sv;
  sockaddr_un address{AF_UNIX, {}};
  name.copy(address.sun_path, name.size());
  const socklen_t size = offsetof(sockaddr_un, sun_path) + name.size();
  return listen_at(reinterpret_cast<const sockaddr*>(&address), size);
}

Fd listen_on_loopback(wire::Number port) {
  const sockaddr_in address{
      AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
  return listen_at(reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

Fd accept_from(const Fd& listener) {
  if (!listener) return {};
  return Fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

}  // namespace mayfly::supervisor
