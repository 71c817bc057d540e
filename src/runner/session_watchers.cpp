#include "runner/session_watchers.hpp"

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly {

template <class T>
Expected<T> SessionWatchers::or_session_end(Expected<T> outcome) const {
  if (!outcome && sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  return outcome;
}

Expected<void> SessionWatchers::check_room() const {
  const std::lock_guard lock(mutex_);
  if (watchers_.size() < max_watchers_per_session) return {};
  return fail("invalid_request",
              fmt::format("the session has {} watchers already", max_watchers_per_session),
              "Stop one, or watch a folder further up recursively.");
}

Expected<std::string> SessionWatchers::start(const SessionSandbox::Turn& turn,
                                             const WatchRequest& request) {
  auto watcher =
      or_session_end(FolderWatcher::start(turn.live().weak_sandbox(), request, turn.stop()));
  if (!watcher) return failure(watcher);
  std::string id = "w" + random_hex(10);
  const std::lock_guard lock(mutex_);
  watchers_.emplace(id, std::move(*watcher));
  return id;
}

Expected<void> SessionWatchers::remove(const std::string& id) {
  // This reference makes the watcher end after the lock is released.
  const auto watcher = find(id);
  if (!watcher) return failure(watcher);
  const std::lock_guard lock(mutex_);
  watchers_.erase(id);
  return {};
}

Expected<std::vector<FileEvent>> SessionWatchers::take_events(const std::string& id, Bytes limit,
                                                              const std::stop_token& stop) const {
  const auto watcher = find(id);
  if (!watcher) return failure(watcher);
  return or_session_end((*watcher)->take_events(limit, stop));
}

Expected<bool> SessionWatchers::await_events(const std::string& id,
                                             const WaitLimits& limits) const {
  const auto watcher = find(id);
  if (!watcher) return failure(watcher);
  return or_session_end((*watcher)->await_events(limits));
}

Expected<std::shared_ptr<FolderWatcher>> SessionWatchers::find(const std::string& id) const {
  if (sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  const std::lock_guard lock(mutex_);
  const auto found = watchers_.find(id);
  if (found != watchers_.end()) return found->second;
  return fail("not_found", "the session has no watcher " + quote(id), "Start another one.");
}

}  // namespace mayfly
