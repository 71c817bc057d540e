#include "backend/common/remover.hpp"

#include <utility>

namespace mayfly {
namespace {

constexpr std::size_t worker_count = 8;
constexpr std::size_t max_backlog = 16;

}  // namespace

Remover::Remover() {
  while (workers_.size() < worker_count)
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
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

// After a stop request it goes on until no job is left.
void Remover::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (added_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    taken_.notify_all();
    lock.unlock();
    std::exchange(job, {})();
    lock.lock();
  }
}

}  // namespace mayfly
