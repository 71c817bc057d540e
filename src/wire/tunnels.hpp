#pragma once

#include <poll.h>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "wire/frames.hpp"

namespace mayfly::wire {

/// How many tunnels the supervisor keeps open at once.
constexpr std::size_t max_tunnels = 32;
/// How many the host accepts. It is more, because the supervisor forgets a tunnel a little sooner.
constexpr std::size_t max_accepted_tunnels = 4 * max_tunnels;

/// Carries the bytes of sockets in frames. The host and the supervisor each have one of these.
///
/// A tunnel holds at most one window of bytes, so a slow tunnel delays no other, and a hostile peer
/// cannot make it grow. One thread at a time may use it.
class Tunnels {
 public:
  using Send = std::function<void(const Frame&)>;
  /// Gives a non-blocking socket for a tunnel that the peer opens, or no socket to drop the tunnel.
  using Connect = std::function<Fd()>;

  /// Without `connect`, the peer may open no tunnel.
  explicit Tunnels(Send send, Connect connect = {})
      : send_(std::move(send)), connect_(std::move(connect)) {}

  [[nodiscard]] static bool handles(Type type) {
    return type >= Type::tunnel_open && type <= Type::tunnel_drop;
  }
  [[nodiscard]] std::size_t size() const { return tunnels_.size(); }

  /// Opens a tunnel for a non-blocking socket.
  void open(Fd socket);
  /// Returns false for a frame that an honest peer would not send. It sends nothing itself.
  [[nodiscard]] bool receive(const Frame& frame);

  /// Appends one entry for each tunnel. After the poll, pass them to serve before any other call.
  void watch(std::vector<pollfd>& watched) const;
  void serve(std::span<const pollfd> watched);
  /// Whether serve has work that no descriptor will announce, so that the poll must not wait.
  [[nodiscard]] bool has_pending_work() const;

 private:
  static constexpr std::size_t window = 4 * chunk_size;

  struct Tunnel {
    Fd socket;
    std::string unwritten{};
    std::size_t credit = window;  // how many more bytes the peer will accept
    bool done_reading = false;
    bool done_writing = false;
    bool sent_end = false;
    bool received_end = false;

    [[nodiscard]] bool may_read() const { return credit > 0 && !sent_end; }
    [[nodiscard]] bool is_drained() const { return received_end && unwritten.empty(); }
  };

  [[nodiscard]] bool accept(Id id);
  void serve_one(Id id, Tunnel& tunnel, short events);
  void write_some(Id id, Tunnel& tunnel);
  void read_some(Id id, Tunnel& tunnel);
  void drop(Id id, Tunnel& tunnel);

  Send send_;
  Connect connect_;
  std::map<Id, Tunnel> tunnels_;
  Id last_opened_ = 0;
};

}  // namespace mayfly::wire
