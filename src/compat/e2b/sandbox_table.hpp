#pragma once

#include <future>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "compat/e2b/lifecycle.hpp"

namespace mayfly::compat::e2b {

/// The running and the paused sandboxes of every key. Its thread starts their automatic pauses, and
/// drops those that have ended.
///
/// Thread-safe. The lock covers only the table. The service must outlive it.
class SandboxTable {
 public:
  SandboxTable();
  /// Ends every sandbox.
  ~SandboxTable();
  SandboxTable(const SandboxTable&) = delete;
  SandboxTable& operator=(const SandboxTable&) = delete;

  void add(const LifecycleHandle& sandbox);

  /// Finds a sandbox of any key. Fails with "session_ended".
  [[nodiscard]] Expected<LifecycleHandle> find(const std::string& id) const;
  /// Likewise, but another key's sandbox looks like one that never existed.
  [[nodiscard]] Expected<LifecycleHandle> find(const service::Key& key,
                                               const std::string& id) const;
  /// The key's sandboxes, the newest first.
  [[nodiscard]] std::vector<LifecycleHandle> owned_by(const service::Key& key) const;
  /// This may include some that have just ended.
  [[nodiscard]] std::vector<LifecycleHandle> all() const;

 private:
  /// The automatic pauses that are under way, by their sandbox's id.
  using Pauses = std::map<std::string, std::future<void>>;

  void watch(const std::stop_token& stop);
  void drop(const std::string& id);

  mutable std::mutex mutex_;
  std::map<std::string, LifecycleHandle> sandboxes_;
  std::jthread watcher_;
};

}  // namespace mayfly::compat::e2b
