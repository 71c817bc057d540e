#include "wire/tunnels.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace mayfly::wire {

void Tunnels::send(Type type, Number id, std::string_view bytes) {
  std::string payload;
  put(payload, id);
  send_(type, payload.append(bytes));
}

void Tunnels::open(Fd socket) {
  tunnels_.emplace(++opened_, Tunnel{std::move(socket)});
  send(Type::tunnel_open, opened_);
}

bool Tunnels::take(const Frame& frame) {
  std::string_view rest = frame.payload;
  Number id = 0;
  if (!wire::take(rest, id)) return false;
  const auto found = tunnels_.find(id);
  if (frame.type == Type::tunnel_open) {
    // The opener forgets a tunnel a little sooner than this side can.
    if (!connect_ || found != tunnels_.end() || tunnels_.size() >= 4 * max_tunnels) return false;
    tunnels_.emplace(id, Tunnel{connect_()});
    return true;
  }
  // These two may cross our end on the way.
  if (found == tunnels_.end())
    return frame.type == Type::tunnel_taken || frame.type == Type::tunnel_drop;
  Tunnel& tunnel = found->second;
  if (frame.type == Type::tunnel_data) {
    if (tunnel.got_end || tunnel.unwritten.size() + rest.size() > window) return false;
    if (tunnel.socket) tunnel.unwritten += rest;
  } else if (frame.type == Type::tunnel_taken) {
    const auto taken = decode<Count>(rest);
    if (!taken || static_cast<std::size_t>(taken->count) > window - tunnel.room) return false;
    tunnel.room += static_cast<std::size_t>(taken->count);
  } else if (frame.type == Type::tunnel_end) {
    tunnel.got_end = true;
  } else {
    tunnel.room = 0;
    tunnel.unwanted = true;
  }
  return true;
}

void Tunnels::watch(std::vector<pollfd>& watched) const {
  for (const auto& [id, tunnel] : tunnels_) {
    const auto events = static_cast<short>((tunnel.room > 0 && !tunnel.sent_end ? POLLIN : 0) |
                                           (tunnel.unwritten.empty() ? 0 : POLLOUT));
    watched.push_back({events == 0 ? -1 : tunnel.socket.get(), events, 0});
  }
}

bool Tunnels::overdue() const {
  return std::ranges::any_of(tunnels_, [](const auto& entry) {
    const Tunnel& tunnel = entry.second;
    const bool drained = tunnel.got_end && tunnel.unwritten.empty();
    return tunnel.sent_end ? drained
                           : !tunnel.socket || tunnel.unwanted || (drained && !tunnel.shut);
  });
}

void Tunnels::write_some(Number id, Tunnel& tunnel) {
  const ssize_t count =
      ::send(tunnel.socket.get(), tunnel.unwritten.data(), tunnel.unwritten.size(), MSG_NOSIGNAL);
  if (count > 0) {
    tunnel.unwritten.erase(0, static_cast<std::size_t>(count));
    send(Type::tunnel_taken, id, encode(Count{count}));
  } else if (errno != EAGAIN && errno != EINTR) {
    tunnel.unwritten.clear();
    if (!std::exchange(tunnel.shut, true)) send(Type::tunnel_drop, id);
  }
}

void Tunnels::read_some(Number id, Tunnel& tunnel) {
  std::array<char, chunk_size - sizeof(Number)> bytes;
  const ssize_t count =
      read(tunnel.socket.get(), bytes.data(), std::min(bytes.size(), tunnel.room));
  if (count > 0) {
    tunnel.room -= static_cast<std::size_t>(count);
    send(Type::tunnel_data, id, {bytes.data(), static_cast<std::size_t>(count)});
  } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
    tunnel.unwanted = true;
  }
}

void Tunnels::serve(std::span<const pollfd> watched) {
  auto entry = tunnels_.begin();
  for (const pollfd& polled : watched) {
    auto& [id, tunnel] = *entry;
    if (polled.revents != 0 && !tunnel.unwritten.empty()) write_some(id, tunnel);
    if ((polled.revents & ~POLLOUT) != 0 && tunnel.room > 0 && !tunnel.sent_end)
      read_some(id, tunnel);
    if (!tunnel.socket && !std::exchange(tunnel.shut, true)) send(Type::tunnel_drop, id);
    if ((!tunnel.socket || tunnel.unwanted) && !std::exchange(tunnel.sent_end, true))
      send(Type::tunnel_end, id);
    const bool drained = tunnel.got_end && tunnel.unwritten.empty();
    if (drained && !std::exchange(tunnel.shut, true)) shutdown(tunnel.socket.get(), SHUT_WR);
    entry = drained && tunnel.sent_end ? tunnels_.erase(entry) : std::next(entry);
  }
}

}  // namespace mayfly::wire
