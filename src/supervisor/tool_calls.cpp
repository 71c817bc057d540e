#include "supervisor/tool_calls.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace mayfly::supervisor {

void ToolCalls::watch(PollSet& polls) {
  // Further callers wait in the listener's backlog.
  if (connections_.size() < wire::max_open_tool_calls) {
    polls.add(listener_.get(), POLLIN, [this] { accept(); });
  }
  for (const auto& [number, connection] : connections_) {
    const int socket = connection.socket.get();
    if (connection.state == Connection::State::reading) {
      polls.add(socket, POLLIN, [this, number = number] { read_request(number); });
    } else if (connection.state == Connection::State::writing) {
      polls.add(socket, POLLOUT, [this, number = number] { write_answer(number); });
    }
  }
}

void ToolCalls::accept() {
  Fd socket = accept_from(listener_);
  if (!socket) return;
  ++last_number_;
  connections_[last_number_].socket = std::move(socket);
  read_request(last_number_);
}

// Of a request that is too large, one byte past the limit is kept, by which the host can tell.
void ToolCalls::read_request(wire::Number number) {
  Connection& connection = connections_.at(number);
  std::array<char, wire::chunk_size> chunk;
  const ssize_t count = read(connection.socket.get(), chunk.data(), chunk.size());
  if (count < 0 && errno == EAGAIN) return;
  if (count < 0) {
    connections_.erase(number);
  } else if (count > 0) {
    const std::size_t room = wire::max_tool_message + 1 - connection.bytes.size();
    connection.bytes.append(chunk.data(), std::min(room, static_cast<std::size_t>(count)));
  } else {
    wire::put(unsent_, number);
    wire::put(unsent_, connection.bytes);
    connection.state = Connection::State::awaiting_answer;
  }
}

void ToolCalls::relay(Streams& streams) {
  unsent_.erase(0, streams.send_within_window(wire::Type::tool_calls, unsent_));
}

void ToolCalls::answer(wire::ToolAnswer answer) {
  const auto found = connections_.find(answer.connection);
  if (found == connections_.end()) return;
  found->second.state = Connection::State::writing;
  found->second.bytes = std::move(answer.json);
  write_answer(answer.connection);
}

void ToolCalls::write_answer(wire::Number number) {
  Connection& connection = connections_.at(number);
  std::string& bytes = connection.bytes;
  const ssize_t count = send(connection.socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (count < 0 && errno == EAGAIN) return;
  if (count > 0) bytes.erase(0, static_cast<std::size_t>(count));
  if (count <= 0 || bytes.empty()) connections_.erase(number);
}

}  // namespace mayfly::supervisor
