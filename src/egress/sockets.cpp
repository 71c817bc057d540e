#include "egress/sockets.hpp"

#include <netdb.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <future>
#include <thread>

#include "policy/address.hpp"

namespace mayfly::egress {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses look_up(const std::string& host, std::uint16_t port, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  return {error == 0 ? found : nullptr, freeaddrinfo};
}

std::vector<std::string> addresses_of(const std::string& host) {
  std::vector<std::string> addresses;
  const Addresses found = look_up(host, 0, 0);
  for (const addrinfo* one = found.get(); one != nullptr; one = one->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(one->ai_addr, one->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0)
      addresses.emplace_back(text.data());
  }
  return addresses;
}

}  // namespace

Sockets::Sockets(const std::stop_token& stop)
    : stop_(stop),
      stopped_(eventfd(0, EFD_CLOEXEC)),
      on_stop_(stop, [this] { eventfd_write(stopped_.get(), 1); }) {}

bool Sockets::wait(std::span<pollfd> watched, Deadline deadline) {
  std::array<pollfd, 3> all{{{stopped_.get(), POLLIN, 0}}};
  std::ranges::copy(watched, all.begin() + 1);
  int ready = 0;
  while (ready <= 0 && Clock::now() < deadline)
    ready = poll(all.data(), watched.size() + 1, millis_until(deadline));
  std::copy_n(all.begin() + 1, watched.size(), watched.begin());
  errno = ETIMEDOUT;
  return ready > 0 && !stop_.stop_requested();
}

bool Sockets::wait_for(int fd, short events, Deadline deadline) {
  std::array watched{pollfd{fd, events, 0}};
  return wait(watched, deadline);
}

bool Sockets::read_more(int fd, std::string& bytes, Deadline deadline) {
  std::array<char, 65536> buffer;
  const ssize_t count = wait_for(fd, POLLIN, deadline) ? read(fd, buffer.data(), buffer.size()) : 0;
  if (count > 0) bytes.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && errno == EAGAIN);
}

bool Sockets::write(int fd, std::string_view bytes, Deadline deadline) {
  while (!bytes.empty() && wait_for(fd, POLLOUT, deadline)) {
    const ssize_t count = send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) return false;
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return bytes.empty();
}

std::vector<std::string> Sockets::resolve(const std::string& host, Deadline deadline) {
  if (judge_address(host)) return {host};
  // getaddrinfo cannot be interrupted, so it gets a thread that shares nothing with us.
  std::packaged_task task([host] { return addresses_of(host); });
  auto answer = task.get_future();
  std::thread(std::move(task)).detach();
  while (answer.wait_for(20ms) != std::future_status::ready) {
    if (stop_.stop_requested() || Clock::now() >= deadline) return {};
  }
  return answer.get();
}

Fd Sockets::connect(const Destination& address, Deadline deadline) {
  const Addresses found = look_up(address.host, address.port, AI_NUMERICHOST);
  Fd socket(found ? ::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1);
  if (!socket) return {};
  int error = 0;
  socklen_t size = sizeof error;
  if ((::connect(socket.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS) ||
      !wait_for(socket.get(), POLLOUT, deadline) ||
      getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) != 0) {
    error = errno;
  }
  if (error != 0) socket.reset();
  errno = error;
  return socket;
}

}  // namespace mayfly::egress
