#include "egress/sockets.hpp"

#include <netdb.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <future>
#include <memory>
#include <thread>
#include <utility>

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
  const Addresses found = look_up(host, /*port=*/0, /*flags=*/0);
  for (const addrinfo* entry = found.get(); entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    const int error = getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(),
                                  nullptr, 0, NI_NUMERICHOST);
    if (error == 0) addresses.emplace_back(text.data());
  }
  return addresses;
}

}  // namespace

Sockets::Sockets(const std::stop_token& stop)
    : stop_(stop),
      stop_event_(eventfd(0, EFD_CLOEXEC)),
      on_stop_(stop, [this] { eventfd_write(stop_event_.get(), 1); }) {}

bool Sockets::wait(std::span<pollfd> watched, Deadline deadline) {
  // Without the stop event, the wait could outlast its run.
  if (!stop_event_) {
    errno = EMFILE;
    return false;
  }
  // The stop event comes first, and the caller's descriptors follow it.
  std::array<pollfd, 3> all{};
  all[0] = {stop_event_.get(), POLLIN, 0};
  std::ranges::copy(watched, all.begin() + 1);
  int ready = 0;
  while (ready <= 0 && Clock::now() < deadline)
    ready = poll(all.data(), watched.size() + 1, millis_until(deadline));
  std::copy_n(all.begin() + 1, watched.size(), watched.begin());
  // `connect` reports this errno when the wait fails.
  errno = ETIMEDOUT;
  return ready > 0 && !stop_.stop_requested();
}

bool Sockets::wait_for(int fd, short events, Deadline deadline) {
  std::array watched{pollfd{fd, events, 0}};
  return wait(watched, deadline);
}

bool Sockets::read_more(int fd, std::string& bytes, Deadline deadline) {
  if (!wait_for(fd, POLLIN, deadline)) return false;
  std::array<char, 65536> buffer;
  const ssize_t count = read(fd, buffer.data(), buffer.size());
  if (count < 0) return errno == EAGAIN;
  bytes.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0;
}

bool Sockets::write(int fd, std::string_view bytes, Deadline deadline) {
  while (!bytes.empty() && wait_for(fd, POLLOUT, deadline)) {
    const ssize_t count = send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return bytes.empty();
}

std::vector<std::string> Sockets::resolve(const std::string& host, Deadline deadline) {
  const bool is_address = classify_address(host).has_value();
  if (is_address) return {host};
  // getaddrinfo cannot be interrupted, so it runs on a detached thread that shares no state.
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
  if (!found) return {};
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) return {};
  const int error = connect_and_wait(socket, *found, deadline);
  if (error != 0) socket.reset();
  errno = error;
  return socket;
}

int Sockets::connect_and_wait(const Fd& socket, const addrinfo& address, Deadline deadline) {
  const int result = ::connect(socket.get(), address.ai_addr, address.ai_addrlen);
  if (result != 0 && errno != EINPROGRESS) return errno;
  if (!wait_for(socket.get(), POLLOUT, deadline)) return errno;
  int error = 0;
  socklen_t size = sizeof error;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) != 0) return errno;
  return error;
}

}  // namespace mayfly::egress
