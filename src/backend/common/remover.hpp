#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace mayfly {

/// Does removals off the reply's path, on a few threads. The destructor finishes them all.
class Remover {
 public:
  /// Starts every thread now, since `add` is called from destructors, which must not fail.
  Remover();

  /// Never blocks. The job must not throw.
  void add(std::function<void()> job);
  /// Blocks while removal is far behind, so that launches cannot outrun it. False if stopped.
  [[nodiscard]] bool wait_for_room(const std::stop_token& stop);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::condition_variable_any taken_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::jthread> workers_;  // last, so that they end first
};

}  // namespace mayfly
