#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "supervisor/event_queue.hpp"
#include "supervisor/inotify.hpp"

namespace mayfly::supervisor {

/// Whether a name is one that the supervisor gives to a file of its own. No watcher reports those.
[[nodiscard]] inline bool is_reserved_name(std::string_view name) {
  return name.starts_with(".mayfly-");
}

/// Watches one folder, or its whole tree. Its paths are relative to that folder, which is ".".
class Watcher {
 public:
  using Kinds = std::vector<wire::FileEvent::Kind>;

  Watcher(Inotify& inotify, wire::Access request);
  ~Watcher() { release_all(); }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  /// Takes an event of any watch, and queues what it means for this watcher.
  void take(const Inotify::Event& event);
  /// Like `take`, but the event is reported as these kinds.
  void take_as(const Inotify::Event& event, const Kinds& kinds);

  [[nodiscard]] EventQueue& events() { return events_; }
  /// Once it has missed an event or could not watch a folder, it has a fault and reports no more.
  [[nodiscard]] const std::optional<wire::Fault>& fault() const { return fault_; }

 private:
  using Folders = std::map<int, std::string>;  // the path of each watch
  /// Whether what a newly watched folder already holds is reported as new.
  enum class Contents { known, report };

  void take_for_top(const Inotify::Event& event);
  void follow_folder(const Inotify::Event& event, const std::string& path);
  void set_aside(const std::string& path, std::uint32_t cookie);
  void bring_back(const std::string& path);

  void watch_tree(const std::string& top, Contents contents);
  /// Returns the watch's number, or nothing if the folder is gone or the watcher has failed.
  [[nodiscard]] std::optional<int> add_watch(const std::string& path);
  /// Returns the folders that it holds.
  [[nodiscard]] std::vector<std::string> scan(const std::string& folder, Contents contents);
  void release(Folders& folders);
  void release_all();

  void report(wire::FileEvent::Kind kind, const std::string& path);
  void fail(const std::string& path, int error);
  [[nodiscard]] std::string full_path(const std::string& path) const;

  Inotify& inotify_;
  const wire::Access request_;
  Folders folders_;
  /// The folders that the latest rename has taken away. Each path is what followed the old name.
  Folders moving_;
  std::uint32_t moving_cookie_ = 0;
  EventQueue events_;
  std::optional<wire::Fault> fault_;
};

}  // namespace mayfly::supervisor
