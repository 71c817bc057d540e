#include "supervisor/listeners.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "wire/output_buffer.hpp"

namespace mayfly::supervisor {
namespace {

constexpr int backlog = 256;

Fd listen_at(int type, const sockaddr* address, socklen_t size) {
  Fd listener(socket(address->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(listener.get(), address, size) != 0) return {};
  if (type == SOCK_STREAM && listen(listener.get(), backlog) != 0) return {};
  return listener;
}

// An abstract name starts with a NUL, and the address's size says where it ends.
Fd listen_at_abstract_name(int type, std::string_view name) {
  sockaddr_un address{AF_UNIX, {}};
  name.copy(address.sun_path, name.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
  return listen_at(type, reinterpret_cast<const sockaddr*>(&address), size);
}

}  // namespace

Fd listen_for_python() {
  using namespace std::string_view_literals;
  return listen_at_abstract_name(SOCK_STREAM, "\0mayfly"sv);
}

// Before version 20, Node cuts an abstract name at its first NUL and pads it with more. So a name
// that is all NULs is the only one that every version can reach.
Fd listen_for_tool_calls() {
  return listen_at_abstract_name(SOCK_STREAM, std::string(sizeof(sockaddr_un::sun_path), '\0'));
}

Fd listen_for_output_buffers() {
  return listen_at_abstract_name(SOCK_DGRAM, wire::output_socket_name);
}

Fd listen_on_loopback(wire::Number port) {
  const sockaddr_in address{
      AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
  return listen_at(SOCK_STREAM, reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

Fd accept_from(const Fd& listener) {
  if (!listener) return {};
  return Fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

}  // namespace mayfly::supervisor
