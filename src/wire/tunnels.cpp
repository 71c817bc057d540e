#include "wire/tunnels.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "wire/messages.hpp"

namespace mayfly::wire {

void Tunnels::open(Fd socket) {
  const Id id = ++last_opened_;
  tunnels_.emplace(id, Tunnel{std::move(socket)});
  send_({Type::tunnel_open, id, {}});
}

bool Tunnels::accept(Id id) {
  if (!connect_ || tunnels_.contains(id) || tunnels_.size() >= max_accepted_tunnels) return false;
  tunnels_.emplace(id, Tunnel{connect_()});
  return true;
}

bool Tunnels::receive(const Frame& frame) {
  if (frame.type == Type::tunnel_open) return accept(frame.id);
  const auto found = tunnels_.find(frame.id);
  if (found == tunnels_.end()) {
    // The peer may have sent these two before it learnt that the tunnel has ended.
    return frame.type == Type::tunnel_taken || frame.type == Type::tunnel_drop;
  }
  Tunnel& tunnel = found->second;
  switch (frame.type) {
    case Type::tunnel_data:
      if (tunnel.received_end) return false;
      if (tunnel.unwritten.size() + frame.payload.size() > window) return false;
      if (tunnel.socket) tunnel.unwritten += frame.payload;
      return true;
    case Type::tunnel_taken: {
      const auto taken = decode<Count>(frame.payload);
      if (!taken || static_cast<std::size_t>(taken->count) > window - tunnel.credit) return false;
      tunnel.credit += static_cast<std::size_t>(taken->count);
      return true;
    }
    case Type::tunnel_end:
      tunnel.received_end = true;
      return true;
    case Type::tunnel_drop:
      tunnel.credit = 0;
      tunnel.done_reading = true;
      return true;
    default:
      return false;
  }
}

void Tunnels::watch(std::vector<pollfd>& watched) const {
  for (const auto& [id, tunnel] : tunnels_) {
    short events = 0;
    if (tunnel.may_read()) events |= POLLIN;
    if (!tunnel.unwritten.empty()) events |= POLLOUT;
    watched.push_back({events == 0 ? -1 : tunnel.socket.get(), events, 0});
  }
}

bool Tunnels::has_pending_work() const {
  return std::ranges::any_of(tunnels_, [](const auto& entry) {
    const Tunnel& tunnel = entry.second;
    if (tunnel.sent_end) return tunnel.is_drained();
    return !tunnel.socket || tunnel.done_reading || (tunnel.is_drained() && !tunnel.done_writing);
  });
}

// Tells the peer that no more of its bytes can be delivered.
void Tunnels::drop(Id id, Tunnel& tunnel) {
  if (tunnel.done_writing) return;
  tunnel.done_writing = true;
  send_({Type::tunnel_drop, id, {}});
}

void Tunnels::write_some(Id id, Tunnel& tunnel) {
  const ssize_t count =
      ::send(tunnel.socket.get(), tunnel.unwritten.data(), tunnel.unwritten.size(), MSG_NOSIGNAL);
  if (count > 0) {
    tunnel.unwritten.erase(0, static_cast<std::size_t>(count));
    send_({Type::tunnel_taken, id, encode(Count{count})});
  } else if (errno != EAGAIN && errno != EINTR) {
    tunnel.unwritten.clear();
    drop(id, tunnel);
  }
}

void Tunnels::read_some(Id id, Tunnel& tunnel) {
  std::array<char, chunk_size> bytes;
  const std::size_t wanted = std::min(bytes.size(), tunnel.credit);
  const ssize_t count = read(tunnel.socket.get(), bytes.data(), wanted);
  if (count > 0) {
    tunnel.credit -= static_cast<std::size_t>(count);
    send_({Type::tunnel_data, id, {bytes.data(), static_cast<std::size_t>(count)}});
  } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
    tunnel.done_reading = true;
  }
}

void Tunnels::serve_one(Id id, Tunnel& tunnel, short events) {
  if (events != 0 && !tunnel.unwritten.empty()) write_some(id, tunnel);
  if ((events & ~POLLOUT) != 0 && tunnel.may_read()) read_some(id, tunnel);
  if (!tunnel.socket) {
    drop(id, tunnel);
    tunnel.done_reading = true;
  }
  if (tunnel.done_reading && !tunnel.sent_end) {
    tunnel.sent_end = true;
    send_({Type::tunnel_end, id, {}});
  }
  if (tunnel.is_drained() && !tunnel.done_writing) {
    tunnel.done_writing = true;
    shutdown(tunnel.socket.get(), SHUT_WR);
  }
}

void Tunnels::serve(std::span<const pollfd> watched) {
  auto entry = tunnels_.begin();
  for (const pollfd& polled : watched) {
    Tunnel& tunnel = entry->second;
    serve_one(entry->first, tunnel, polled.revents);
    const bool is_over = tunnel.is_drained() && tunnel.sent_end;
    entry = is_over ? tunnels_.erase(entry) : std::next(entry);
  }
}

}  // namespace mayfly::wire
