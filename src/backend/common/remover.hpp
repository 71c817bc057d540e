#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace mayfly {

/// Runs removals on a few threads of its own, so that no reply waits for one. Thread-safe. The
/// destructor waits until every job is done.
class Remover {
 public:
  /// Starts every thread at once, because `add` is called from destructors, which must not fail.
  Remover();

  /// Never blocks. The job must not throw.
  void add(std::function<void()> job);
  /// Blocks while removal is far behind, so that launches cannot outrun it. Returns false after a
  /// stop request.
  [[nodiscard]] bool wait_for_room(const std::stop_token& stop);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::condition_variable_any taken_;
  std::deque<std::function<void()>> jobs_;
  // The workers are the last member, so that they end while the others still exist.
  std::vector<std::jthread> workers_;
};

}  // namespace mayfly
