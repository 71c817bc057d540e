#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "wire/frames.hpp"
#include "wire/messages.hpp"

namespace mayfly {

/// A fake sandbox's files. A relative path is in the workspace. Thread-safe.
class FakeFiles {
 public:
  using Send = std::function<void(wire::Type, const std::string&)>;
  using Contents = std::map<std::string, std::string>;

  /// Returns 0, or an errno. Only the scratch folders can be written.
  int write(const std::string& path, std::string content);
  [[nodiscard]] std::string read(const std::string& path) const;
  void remove(const std::string& path);
  /// Gives the workspace's files by their relative paths.
  [[nodiscard]] Contents workspace() const;

  /// Answers a file request up to its `done`. Returns 0, or an errno.
  int serve(const wire::Access& access, const Send& send);
  /// Sends the files that differ from `before`, and `done`.
  void send_changes(const Contents& before, const wire::Begin& settings, const Send& send) const;

 private:
  int get(const wire::Access& access, const Send& send) const;
  int list(const wire::Access& access, const Send& send) const;
  int get_part(const wire::Access& access, const Send& send) const;
  int move(const std::string& from, const std::string& to);
  void add_parents(const std::string& path);

  mutable std::recursive_mutex mutex_;
  Contents host_copy_;  // the workspace as the host last got or sent it
  Contents files_;      // by absolute path
  std::set<std::string> folders_{"/workspace", "/home", "/home/user", "/tmp"};
};

}  // namespace mayfly
