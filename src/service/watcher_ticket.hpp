#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/time.hpp"
#include "base/units.hpp"
#include "service/caller.hpp"
#include "service/claim.hpp"
#include "service/open_session.hpp"

namespace mayfly {
class SessionWatchers;
struct FileEvent;
}  // namespace mayfly

namespace mayfly::service {

/// The right to use one watcher of a session. It holds one of its key's places for waiting calls,
/// but no slot and not the session's turn. The calls fail as those of SessionWatchers do.
class WatcherTicket {
 public:
  /// Takes the oldest events, as many as the ticket has room for.
  [[nodiscard]] Expected<std::vector<FileEvent>> take_events();
  /// Waits until take_events has something to say. Returns false if the patience ran out first.
  [[nodiscard]] Expected<bool> await_events(Millis patience);
  [[nodiscard]] Expected<void> remove();

 private:
  friend class Service;
  struct Holdings {
    Caller& caller;
    SessionHandle session;  ///< It keeps `watchers` alive.
    SessionWatchers& watchers;
    std::string watcher;
    Bytes room;  ///< What the caller's share has set aside for events.
    Claim place;
    Claim removal{};  ///< It removes a watcher that is to end with the ticket.
  };
  explicit WatcherTicket(Holdings holdings) : held_(std::move(holdings)) {}

  Holdings held_;
};

}  // namespace mayfly::service
