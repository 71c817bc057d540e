#pragma once

#include <map>
#include <string>

#include "base/fd.hpp"
#include "supervisor/listeners.hpp"
#include "supervisor/poll_set.hpp"
#include "supervisor/streams.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Carries one run's tool calls to the host, and the answers back. Each call is a connection, on
/// which the guest writes its request, closes that direction, and reads the answer. Nothing blocks.
class ToolCalls {
 public:
  void watch(PollSet& polls);
  /// Sends the requests that have come whole, as far as the process's window has room.
  void relay(Streams& streams);
  void answer(wire::ToolAnswer answer);

 private:
  struct Connection {
    enum class State { reading, awaiting_answer, writing };
    Fd socket;
    State state = State::reading;
    std::string bytes{};  // the request so far, or what is left of the answer
  };

  void accept();
  void read_request(wire::Number number);
  void write_answer(wire::Number number);

  Fd listener_ = listen_for_tool_calls();
  std::map<wire::Number, Connection> connections_;
  wire::Number last_number_ = 0;
  std::string unsent_;
};

}  // namespace mayfly::supervisor
