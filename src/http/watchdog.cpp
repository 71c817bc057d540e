#include "http/watchdog.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <utility>

namespace mayfly::http {
namespace {

constexpr Millis check_interval = 200ms;

bool has_hung_up(int socket) {
  pollfd state{.fd = socket, .events = POLLRDHUP, .revents = 0};
  return poll(&state, 1, 0) > 0;
}

}  // namespace

Watchdog::Watchdog(std::size_t crowd)
    : crowd_(crowd),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      wake_(eventfd(0, EFD_CLOEXEC)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Watchdog::watch(int socket) {
  const std::lock_guard lock(mutex_);
  connections_[socket] = {};
  epoll_event event{.events = EPOLLRDHUP | EPOLLONESHOT, .data = {.fd = socket}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event);
  if (cuts_new_connections_) cut(socket, connections_[socket]);
  if (connections_.size() > crowd_) cut_longest_idle();
}

void Watchdog::forget(int socket) {
  const std::lock_guard lock(mutex_);
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
  connections_.erase(socket);
  if (connections_.empty()) all_forgotten_.notify_all();
}

std::stop_token Watchdog::hung_up(int socket) {
  const std::lock_guard lock(mutex_);
  return connections_[socket].hung_up.get_token();
}

bool Watchdog::set_deadline(int socket, Deadline deadline, std::function<void()> before_cut) {
  const std::lock_guard lock(mutex_);
  Connection& connection = connections_[socket];
  connection.deadline = deadline;
  connection.before_cut = std::move(before_cut);
  connection.is_idle = false;
  return !connection.is_cut;
}

void Watchdog::set_idle_until(int socket, Deadline deadline) {
  const std::lock_guard lock(mutex_);
  Connection& connection = connections_[socket];
  connection.deadline = deadline;
  connection.before_cut = {};
  connection.is_idle = true;
}

void Watchdog::cut_all_and_wait(Deadline deadline) {
  std::unique_lock lock(mutex_);
  cuts_new_connections_ = true;
  for (auto& [socket, connection] : connections_) {
    connection.before_cut = {};
    cut(socket, connection);
  }
  all_forgotten_.wait_until(lock, deadline, [this] { return connections_.empty(); });
}

void Watchdog::run(const std::stop_token& stop) {
  epoll_event woken{.events = EPOLLIN, .data = {.fd = wake_.get()}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wake_.get(), &woken);
  const std::stop_callback wake(stop, [this] { eventfd_write(wake_.get(), 1); });
  Deadline next_check = Clock::now();
  while (!stop.stop_requested()) {
    wait_for_hang_ups();
    if (Clock::now() < next_check) continue;
    next_check = Clock::now() + check_interval;
    cut_overdue_connections();
  }
}

void Watchdog::wait_for_hang_ups() {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(),
                               static_cast<int>(check_interval.count()));
  const std::lock_guard lock(mutex_);
  for (int at = 0; at < count; ++at) {
    const int socket = events.at(at).data.fd;
    const auto found = connections_.find(socket);
    // The socket is asked again, because its number may have passed to a new connection.
    if (found != connections_.end() && has_hung_up(socket)) found->second.hung_up.request_stop();
  }
}

void Watchdog::cut_overdue_connections() {
  const std::lock_guard lock(mutex_);
  const Deadline now = Clock::now();
  for (auto& [socket, connection] : connections_) {
    if (!connection.is_cut && now >= connection.deadline) cut(socket, connection);
  }
}

// The caller holds the lock.
void Watchdog::cut_longest_idle() {
  const auto idle_until = [](const auto& entry) {
    const Connection& connection = entry.second;
    return connection.is_idle && !connection.is_cut ? connection.deadline : Deadline::max();
  };
  const auto longest = std::ranges::min_element(connections_, {}, idle_until);
  if (idle_until(*longest) != Deadline::max()) cut(longest->first, longest->second);
}

void Watchdog::cut(int socket, Connection& connection) {
  connection.is_cut = true;
  if (connection.before_cut) connection.before_cut();
  shutdown(socket, SHUT_RDWR);
  connection.hung_up.request_stop();
}

}  // namespace mayfly::http
