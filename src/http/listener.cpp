#include "http/listener.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::http {
namespace {

struct Authority {
  std::string host;  // In lower case, without an IPv6 address's brackets.
  std::string port;
};

Authority split_authority(std::string_view authority) {
  std::string_view host = authority;
  std::string_view port;
  const std::size_t colon = authority.rfind(':');
  if (colon != std::string_view::npos && !authority.ends_with(']')) {
    host = authority.substr(0, colon);
    port = authority.substr(colon + 1);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {.host = to_lower(host), .port = std::string(port)};
}

bool is_loopback_host(const std::string& host) {
  in_addr v4{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
  in6_addr v6{};
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

using SocketAddress = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

// Returns null unless the text is a numeric address, or localhost, and a port.
SocketAddress parse_address(std::string_view text) {
  Authority authority = split_authority(text);
  if (authority.host == "localhost") authority.host = "127.0.0.1";
  if (authority.host.empty()) authority.host = "0.0.0.0";
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const auto port = parse_whole(authority.port);
  if (!port || *port > UINT16_MAX) return {nullptr, freeaddrinfo};
  if (getaddrinfo(authority.host.c_str(), authority.port.c_str(), &hints, &found) != 0)
    return {nullptr, freeaddrinfo};
  return {found, freeaddrinfo};
}

}  // namespace

bool is_loopback(std::string_view authority) {
  const Authority parts = split_authority(authority);
  const bool port_is_valid = parts.port.empty() || parse_whole(parts.port).has_value();
  return port_is_valid && is_loopback_host(parts.host);
}

Expected<Listener> listen_on(const std::string& address, Reach reach) {
  const SocketAddress parsed = parse_address(address);
  if (!parsed) {
    return fail("usage",
                fmt::format("--listen is {}, which is not an address and a port", quote(address)),
                "Write it as 127.0.0.1:8470 or [::1]:8470.");
  }
  if (reach == Reach::loopback_only && !is_loopback(address)) {
    return fail("usage",
                fmt::format("without --keys the server listens on loopback only, not on {}",
                            quote(address)),
                "Make a key with `mayfly keys add NAME --keys FILE`, and pass --keys FILE.");
  }
  Fd socket(::socket(parsed->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  // The port is at the same place in the addresses of both families.
  sockaddr_in6 bound{};
  socklen_t size = sizeof bound;
  if (bind(socket.get(), parsed->ai_addr, parsed->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    const std::string cause = errno_text(errno);
    return fail("listen_failed", fmt::format("cannot listen on {}: {}", quote(address), cause),
                "Pick another with --listen.");
  }
  const std::string host = address.substr(0, address.rfind(':'));
  return Listener{.socket = std::move(socket),
                  .address = fmt::format("{}:{}", host, ntohs(bound.sin6_port))};
}

}  // namespace mayfly::http
