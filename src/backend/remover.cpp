#include "backend/remover.hpp"

#include <utility>

namespace mayfly {
namespace {

constexpr std::size_t max_threads = 8;
constexpr std::size_t max_backlog = 16;

}  // namespace

Remover::~Remover() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  added_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Remover::add(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  if (jobs_.size() > idle_ && threads_.size() < max_threads)
    threads_.emplace_back([this] { work(); });
  added_.notify_one();
}

bool Remover::wait_for_room(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return taken_.wait(lock, stop, [&] { return jobs_.size() < max_backlog; });
}

void Remover::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    added_.wait(lock, [&] { return closing_ || !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) return;
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    taken_.notify_all();
    lock.unlock();
    std::exchange(job, {})();
    lock.lock();
  }
}

}  // namespace mayfly
