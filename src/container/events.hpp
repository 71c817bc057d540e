#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "container/wall_time.hpp"

namespace mayfly::container {

struct Event {
  std::string action;  ///< Such as "create", "start", "die" or "destroy".
  std::string container_id;
  /// The container's labels, its name and its image, and details such as the exit code.
  std::map<std::string, std::string> attributes;
  WallTime time{};
  std::uint64_t number = 0;  ///< It counts up from 1.
};

/// The latest events of each user's containers. Thread-safe.
class Events {
 public:
  /// Gives the event its time and its number.
  void publish(uid_t owner, Event event);
  [[nodiscard]] std::uint64_t last_number() const;
  /// Waits for the owner's first event after that number. It gives nothing at `until`, after a stop
  /// request, or once the events are closed.
  [[nodiscard]] std::optional<Event> next(uid_t owner, std::uint64_t after, WallTime until,
                                          const std::stop_token& stop);
  void close();

 private:
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<uid_t, std::deque<Event>> events_;
  std::uint64_t last_number_ = 0;
  bool is_closed_ = false;
};

}  // namespace mayfly::container
