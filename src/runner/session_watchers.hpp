#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runner/session_sandbox.hpp"
#include "sandbox/folder_watcher.hpp"

namespace mayfly {

constexpr std::size_t max_watchers_per_session = 32;

/// A session's watchers, by their ids. Only `start` needs the session's turn, so events can be
/// taken during a run. The session's runner must outlive each call. Thread-safe.
///
/// A call fails with "not_found" for an unknown id, and with "session_ended".
class SessionWatchers {
 public:
  explicit SessionWatchers(const SessionSandbox& sandbox) : sandbox_(sandbox) {}

  /// Fails if the session has as many watchers as it may. Call it in the turn that calls `start`.
  [[nodiscard]] Expected<void> check_room() const;
  [[nodiscard]] Expected<std::string> start(const SessionSandbox::Turn& turn,
                                            const WatchRequest& request);
  [[nodiscard]] Expected<void> remove(const std::string& id);

  /// See FolderWatcher for these two.
  [[nodiscard]] Expected<std::vector<FileEvent>> take_events(const std::string& id, Bytes limit,
                                                             const std::stop_token& stop) const;
  [[nodiscard]] Expected<bool> await_events(const std::string& id, const WaitLimits& limits) const;

 private:
  [[nodiscard]] Expected<std::shared_ptr<FolderWatcher>> find(const std::string& id) const;
  /// The session's end is the better reason for a failure, if it has ended.
  template <class T>
  [[nodiscard]] Expected<T> or_session_end(Expected<T> outcome) const;

  const SessionSandbox& sandbox_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<FolderWatcher>> watchers_;
};

}  // namespace mayfly
