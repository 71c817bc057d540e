#include "service/workers.hpp"

#include <fmt/core.h>

#include <system_error>
#include <utility>

#include "base/fail.hpp"
#include "base/log.hpp"

namespace mayfly::service {

Expected<void> Workers::expect_job() {
  const std::lock_guard lock(mutex_);
  const bool all_are_needed = unfinished_ >= threads_.size();
  if (all_are_needed && threads_.size() < max_threads_) {
    try {
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    } catch (const std::system_error& cause) {
      // One thread is enough to run every job in the end.
      if (threads_.empty()) return no_thread(cause);
    }
  }
  ++unfinished_;
  return {};
}

void Workers::post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  posted_.push_back(std::move(job));
  job_posted_.notify_one();
}

void Workers::forget_job() {
  const std::lock_guard lock(mutex_);
  --unfinished_;
  job_finished_.notify_all();
}

std::size_t Workers::unfinished() const {
  const std::lock_guard lock(mutex_);
  return unfinished_;
}

void Workers::wait_until_idle(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  job_finished_.wait(lock, stop, [&] { return unfinished_ == 0; });
}

void Workers::work(const std::stop_token& stop) {
  while (run_next_job(stop)) forget_job();
}

// Returns false if a stop was requested and no job is left.
bool Workers::run_next_job(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!job_posted_.wait(lock, stop, [&] { return !posted_.empty(); })) return false;
  const std::function<void()> job = std::move(posted_.front());
  posted_.pop_front();
  lock.unlock();
  try {
    job();
  } catch (const std::exception& error) {
    log::warn(fmt::format("a background job failed: {}", error.what()));
  }
  return true;
}

}  // namespace mayfly::service
