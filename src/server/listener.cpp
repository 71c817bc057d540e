#include "server/listener.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>

#include <memory>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly::server {
namespace {

// The host without its brackets, and the port.
std::pair<std::string, std::string> host_and_port(std::string_view authority) {
  const std::size_t colon =
      authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
  std::string_view host = authority.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {to_lower(host),
          std::string(colon == std::string_view::npos ? "" : authority.substr(colon + 1))};
}

}  // namespace

bool is_loopback(std::string_view authority) {
  const auto [host, port] = host_and_port(authority);
  in_addr v4{};
  in6_addr v6{};
  return (port.empty() || parse_whole(port)) &&
         (host == "localhost" ||
          (inet_pton(AF_INET, host.c_str(), &v4) == 1 && ntohl(v4.s_addr) >> 24U == 127) ||
          (inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6)));
}

Expected<Listener> listen_on(const std::string& address, bool loopback_only) {
  const auto [host, port] = host_and_port(address);
  addrinfo wanted{};
  wanted.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string numeric = host == "localhost" ? "127.0.0.1" : host.empty() ? "0.0.0.0" : host;
  if (parse_whole(port).value_or(INT32_MAX) > UINT16_MAX ||
      getaddrinfo(numeric.c_str(), port.c_str(), &wanted, &found) != 0) {
    return fail("usage",
                fmt::format("--listen is {}, which is not an address and a port", quote(address)),
                "Write it as 127.0.0.1:8470 or [::1]:8470.");
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owned(found, freeaddrinfo);
  if (loopback_only && !is_loopback(address)) {
    return fail("usage",
                fmt::format("without --keys the server listens on loopback only, not on {}",
                            quote(address)),
                "Make a key with `mayfly keys add NAME --keys FILE`, and pass --keys FILE.");
  }
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  // The port is at the same place in both families' addresses.
  sockaddr_in6 bound{};
  socklen_t size = sizeof bound;
  if (bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    const std::string cause = errno_text(errno);
    return fail("listen_failed", fmt::format("cannot listen on {}: {}", quote(address), cause),
                "Pick another with --listen.");
  }
  return Listener{std::move(socket), fmt::format("{}:{}", address.substr(0, address.rfind(':')),
                                                 ntohs(bound.sin6_port))};
}

}  // namespace mayfly::server
