#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/fd.hpp"

namespace mayfly::supervisor {

/// The sandbox's one inotify instance. A shared kernel limits those for each user, so it is open
/// only while a folder is watched.
class Inotify {
 public:
  struct Event {
    int watch = -1;
    std::uint32_t mask = 0;
    std::uint32_t cookie = 0;  ///< The two halves of a rename have the same one.
    std::string_view name;     ///< It is empty for an event of the watched folder itself.
  };
  enum class Links { follow, refuse };

  /// Watches a folder, and returns the watch's number or a negative errno. A folder that is watched
  /// already has the same number again. Each success needs its own `release`.
  [[nodiscard]] int add(const std::string& folder, Links links);
  void release(int watch);
  /// How many calls of `add` have not been released.
  [[nodiscard]] std::size_t size() const { return total_users_; }

  /// Hands over the events that have happened so far.
  void read_events(const std::function<void(const Event&)>& take);
  /// It is negative while the instance is closed.
  [[nodiscard]] int fd() const { return instance_.get(); }
  /// Closes the instance if nothing is watched. A new one uses the same numbers again, so this must
  /// not be called while events are being handed over.
  void close_if_unused();

 private:
  Fd instance_;
  std::map<int, std::size_t> users_;  // of each watch
  std::size_t total_users_ = 0;
};

}  // namespace mayfly::supervisor
