#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::service {

/// A bounded set of threads for background jobs. Threads are started as jobs need them, and are
/// then kept. Thread-safe.
class Workers {
 public:
  explicit Workers(std::size_t max_threads) : max_threads_(max_threads) {}

  /// Announces a job that `post` will deliver later, and makes sure that a thread exists to run it.
  /// Fails with "start_failed" if there is none and none can be started.
  [[nodiscard]] Expected<void> expect_job();
  /// Delivers a job that was announced. This never blocks.
  void post(std::function<void()> job);

  /// Takes an announcement back, because another job has done that one's work.
  void forget_job();

  /// How many jobs were announced and have not finished.
  [[nodiscard]] std::size_t unfinished() const;
  /// Waits until every announced job has finished, or a stop is requested.
  void wait_until_idle(const std::stop_token& stop);

 private:
  void work(const std::stop_token& stop);
  [[nodiscard]] bool run_next_job(const std::stop_token& stop);

  const std::size_t max_threads_;
  mutable std::mutex mutex_;
  std::condition_variable_any job_posted_;
  std::condition_variable_any job_finished_;
  std::deque<std::function<void()>> posted_;
  std::size_t unfinished_ = 0;
  std::vector<std::jthread> threads_;  // This is last, so that the threads end first.
};

}  // namespace mayfly::service
