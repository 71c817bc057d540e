#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "sandbox/file_details.hpp"
#include "sandbox/sandbox.hpp"

namespace mayfly {

/// A watcher in a sandbox's supervisor, which holds its events until they are taken. The destructor
/// ends it. It keeps the sandbox only during a call, and fails with "sandbox_lost" once that is
/// gone. Thread-safe.
class FolderWatcher {
 public:
  [[nodiscard]] static Expected<std::unique_ptr<FolderWatcher>> start(
      const std::weak_ptr<Sandbox>& sandbox, const WatchRequest& request,
      const std::stop_token& stop);

  /// Only `start` calls this.
  FolderWatcher(std::weak_ptr<Sandbox> sandbox, std::string path, wire::Id id)
      : sandbox_(std::move(sandbox)), path_(std::move(path)), id_(id) {}
  ~FolderWatcher();
  FolderWatcher(const FolderWatcher&) = delete;
  FolderWatcher& operator=(const FolderWatcher&) = delete;

  /// Takes the oldest events that fit into the limit, which must be at least wire::chunk_size. Once
  /// the watcher has lost an event, this always fails.
  [[nodiscard]] Expected<std::vector<FileEvent>> take_events(Bytes limit,
                                                             const std::stop_token& stop) const;
  /// Waits until take_events has something to say. Returns false at the deadline.
  [[nodiscard]] Expected<bool> await_events(const WaitLimits& limits) const;

 private:
  const std::weak_ptr<Sandbox> sandbox_;
  const std::string path_;
  const wire::Id id_;
};

}  // namespace mayfly
