#include "loopback.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "http/listener.hpp"

namespace mayfly::fuzz {

LoopbackServer::LoopbackServer(http::Handler& handler, const http::ServerLimits& limits) {
  http::Listener listener = http::listen_on("127.0.0.1:0", http::Reach::loopback_only).value();
  port_ = std::stoi(listener.address.substr(listener.address.rfind(':') + 1));
  server_ = std::make_unique<http::Server>(std::move(listener.socket), handler, limits);
}

Fd LoopbackServer::send(std::string_view bytes) const {
  Fd connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port_));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  // libFuzzer's timer interrupts calls that wait.
  if (TEMP_FAILURE_RETRY(connect(connection.get(), generic_address, sizeof address)) != 0)
    throw std::system_error(errno, std::generic_category(), "connect");
  while (!bytes.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent <= 0) break;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return connection;
}

std::string receive_all(const Fd& connection) {
  std::string bytes;
  std::array<char, 65536> buffer;
  while (true) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(recv(connection.get(), buffer.data(), buffer.size(), 0));
    if (count <= 0) return bytes;
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace mayfly::fuzz
