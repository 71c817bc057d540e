#include "supervisor/event_queue.hpp"

namespace mayfly::supervisor {

bool EventQueue::add(const wire::FileEvent& event) {
  if (!empty() && event.kind == newest_kind_ && event.entry.path == newest_path_) {
    size_ -= payloads_.back().size();
    payloads_.pop_back();
  }
  newest_kind_ = event.kind;
  newest_path_ = event.entry.path;
  payloads_.push_back(wire::encode(event));
  size_ += payloads_.back().size();
  return payloads_.size() <= wire::max_queued_events && size_ <= wire::max_queued_event_bytes;
}

void EventQueue::send(const Replies& replies, wire::Number byte_limit) {
  while (!empty() && std::ssize(payloads_.front()) <= byte_limit) {
    const std::string& payload = payloads_.front();
    replies.send(wire::Type::file_event, payload);
    byte_limit -= std::ssize(payload);
    size_ -= payload.size();
    payloads_.pop_front();
  }
}

}  // namespace mayfly::supervisor
