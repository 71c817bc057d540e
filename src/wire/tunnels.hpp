#pragma once

#include <poll.h>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "wire/frames.hpp"
#include "wire/messages.hpp"

namespace mayfly::wire {

/// How many tunnels the supervisor keeps open at once.
constexpr std::size_t max_tunnels = 32;

/// Carries sockets' bytes in frames; host and supervisor each have one. A tunnel holds at most a
/// window of bytes, so a slow one delays no other, and a hostile peer cannot grow it.
class Tunnels {
 public:
  using Send = std::function<void(Type, std::string)>;
  /// Gives a socket that never blocks for a tunnel that the peer opens, or none to drop it.
  using Connect = std::function<Fd()>;

  explicit Tunnels(Send send, Connect connect = {})
      : send_(std::move(send)), connect_(std::move(connect)) {}

  [[nodiscard]] static bool handles(Type type) {
    return type >= Type::tunnel_open && type <= Type::tunnel_drop;
  }
  [[nodiscard]] std::size_t size() const { return tunnels_.size(); }

  /// The socket must never block.
  void open(Fd socket);
  /// False for a frame that an honest peer would not send. It sends nothing.
  [[nodiscard]] bool take(const Frame& frame);

  /// Appends one entry for each tunnel. They go to serve after the poll, before any other call.
  void watch(std::vector<pollfd>& watched) const;
  void serve(std::span<const pollfd> watched);
  /// Whether serve has work that no descriptor will announce.
  [[nodiscard]] bool overdue() const;

 private:
  static constexpr std::size_t window = 4 * chunk_size;

  struct Tunnel {
    Fd socket;
    std::string unwritten{};
    std::size_t room = window;
    bool unwanted = false;  // nothing more is to be read from the socket
    bool sent_end = false;
    bool got_end = false;
    bool shut = false;  // nothing more is to be written to it
  };

  void send(Type type, Number id, std::string_view bytes = {});
  void write_some(Number id, Tunnel& tunnel);
  void read_some(Number id, Tunnel& tunnel);

  Send send_;
  Connect connect_;
  std::map<Number, Tunnel> tunnels_;
  Number opened_ = 0;
};

}  // namespace mayfly::wire
