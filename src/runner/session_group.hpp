#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>

namespace mayfly {

/// Lets a runner end its sessions, and wait until they have given up their sandboxes. It owns none
/// of them. Thread-safe.
class SessionGroup {
 public:
  /// A session has one of these for as long as it has its sandbox.
  class Membership {
   public:
    explicit Membership(std::shared_ptr<SessionGroup> group) : group_(std::move(group)) {
      const std::lock_guard lock(group_->mutex_);
      ++group_->members_;
    }
    ~Membership() {
      const std::lock_guard lock(group_->mutex_);
      --group_->members_;
      group_->left_.notify_all();
    }
    Membership(const Membership&) = delete;
    Membership& operator=(const Membership&) = delete;

    /// It is requested when the session must end.
    [[nodiscard]] std::stop_token shutdown() const { return group_->shutdown_.get_token(); }

   private:
    const std::shared_ptr<SessionGroup> group_;
  };

  void end_all_and_wait() {
    shutdown_.request_stop();
    std::unique_lock lock(mutex_);
    left_.wait(lock, [this] { return members_ == 0; });
  }

 private:
  std::stop_source shutdown_;
  std::mutex mutex_;
  std::condition_variable left_;
  std::size_t members_ = 0;
};

}  // namespace mayfly
