#include "server/watchdog.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>

namespace mayfly::server {
namespace {

constexpr int patrol_millis = 200;

}  // namespace

Watchdog::Watchdog()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)),
      thread_([this](const std::stop_token& stop) { patrol(stop); }) {}

void Watchdog::watch(int socket) {
  const std::lock_guard lock(mutex_);
  watched_[socket] = {};
  epoll_event event{.events = EPOLLRDHUP | EPOLLONESHOT, .data = {.fd = socket}};
  epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event);
}

void Watchdog::forget(int socket) {
  const std::lock_guard lock(mutex_);
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
  watched_.erase(socket);
}

std::stop_token Watchdog::hung_up(int socket) {
  const std::lock_guard lock(mutex_);
  return watched_[socket].hung_up.get_token();
}

bool Watchdog::set_deadline(int socket, Deadline deadline, std::function<void()> last_words) {
  const std::lock_guard lock(mutex_);
  Watched& watched = watched_[socket];
  watched.deadline = deadline;
  watched.last_words = std::move(last_words);
  return !watched.cut;
}

void Watchdog::patrol(const std::stop_token& stop) {
  Deadline next_round;
  while (!stop.stop_requested()) {
    std::array<epoll_event, 64> events{};
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), patrol_millis);
    const std::lock_guard lock(mutex_);
    for (int at = 0; at < count; ++at) {
      // The number may have passed to a new connection since the event.
      pollfd again{events.at(at).data.fd, POLLRDHUP, 0};
      const auto found = watched_.find(again.fd);
      if (found != watched_.end() && poll(&again, 1, 0) > 0) found->second.hung_up.request_stop();
    }
    const Deadline now = Clock::now();
    if (now < next_round) continue;
    next_round = now + Millis(patrol_millis);
    for (auto& [socket, watched] : watched_) {
      if (watched.cut || now < watched.deadline) continue;
      watched.cut = true;
      if (watched.last_words) watched.last_words();
      shutdown(socket, SHUT_RDWR);
      watched.hung_up.request_stop();
    }
  }
}

}  // namespace mayfly::server
