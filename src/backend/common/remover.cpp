#include "backend/common/remover.hpp"

#include <utility>

namespace mayfly {
namespace {

constexpr std::size_t worker_count = 8;
constexpr std::size_t max_backlog = 16;

}  // namespace

Remover::Remover() {
  for (std::size_t index = 0; index < worker_count; ++index) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void Remover::add(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  added_.notify_one();
}

bool Remover::wait_for_room(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return taken_.wait(lock, stop, [&] { return jobs_.size() < max_backlog; });
}

// After a stop request, a worker goes on until no job is left.
void Remover::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (added_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    taken_.notify_all();
    lock.unlock();
    job();
    // Destroying what the job holds may block, so that happens outside the lock too.
    job = nullptr;
    lock.lock();
  }
}

}  // namespace mayfly
