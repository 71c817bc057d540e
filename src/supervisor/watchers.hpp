#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "supervisor/link.hpp"
#include "supervisor/poll_set.hpp"
#include "supervisor/watcher.hpp"

namespace mayfly::supervisor {

/// Serves the file requests about watchers. Without a watcher, it makes no system call.
class Watchers {
 public:
  explicit Watchers(Link& link) : link_(link) {}

  [[nodiscard]] static bool handles(const wire::Access& access);
  /// Sends `done`, now or later, or else gives the fault.
  [[nodiscard]] std::optional<wire::Fault> serve(wire::Id id, const wire::Access& access);
  /// Ends the watcher or the waiting request that has this id, if there is one.
  void forget(wire::Id id);

  void add_to(PollSet& polls);

  /// Call this before a file from the host is created. Such a file is renamed into place once it is
  /// whole, but watchers are told what they would see if it were written in place.
  void expect_upload(const wire::FileHeader& header);

 private:
  [[nodiscard]] std::optional<wire::Fault> start(wire::Id id, const wire::Access& access);
  void read_events();
  void take(const Inotify::Event& event);
  void answer_waiting_requests();
  void send_done(wire::Id id);

  Link& link_;
  Inotify inotify_;
  std::chrono::steady_clock::time_point last_read_;
  std::map<wire::Id, Watcher> watchers_;
  std::map<wire::Id, wire::Id> waiting_;        // the watcher that each `await_events` waits for
  Watcher::Kinds upload_kinds_;                 // what the latest upload is reported as
  std::optional<std::uint32_t> upload_cookie_;  // of the latest rename from a reserved name
};

}  // namespace mayfly::supervisor
