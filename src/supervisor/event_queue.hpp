#pragma once

#include <deque>
#include <string>

#include "supervisor/link.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// The events of one watcher that the host has not taken yet.
class EventQueue {
 public:
  /// Returns false if that passes wire::max_queued_events or wire::max_queued_event_bytes. As in
  /// inotify, an event takes the place of the newest one if it has the same kind and path.
  [[nodiscard]] bool add(const wire::FileEvent& event);
  /// Sends the oldest events, as long as their payloads fit into the limit.
  void send(const Replies& replies, wire::Number byte_limit);
  [[nodiscard]] bool empty() const { return payloads_.empty(); }

 private:
  std::deque<std::string> payloads_;
  std::size_t size_ = 0;
  wire::Number newest_kind_ = 0;
  std::string newest_path_;
};

}  // namespace mayfly::supervisor
