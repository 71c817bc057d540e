#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "mayfly/output.hpp"

namespace mayfly {

/// Carries a guest's output to another thread, so that a slow reader does not hold up the run's
/// clock. It is thread-safe. It has no bound of its own: the policy's output limit bounds it.
class OutputQueue {
 public:
  struct Chunk {
    Stream stream;
    std::string bytes;
  };

  /// Closes a queue at the end of a scope.
  class Closer {
   public:
    explicit Closer(OutputQueue* queue) : queue_(queue) {}
    Closer(const Closer&) = delete;
    Closer& operator=(const Closer&) = delete;
    ~Closer() { queue_->close(); }

   private:
    OutputQueue* queue_;
  };

  void push(Stream stream, std::string_view bytes) {
    const std::lock_guard lock(mutex_);
    if (!chunks_.empty() && chunks_.back().stream == stream) {
      chunks_.back().bytes += bytes;
    } else if (chunks_.size() < max_chunks) {
      chunks_.push_back({stream, std::string(bytes)});
    } else {
      // The reader is far behind, so the order between the two streams is given up to keep the
      // chunks few. The streams alternate, so the chunk before the last belongs to this one.
      chunks_[chunks_.size() - 2].bytes += bytes;
    }
    changed_.notify_one();
  }

  /// Tells the reader that no more output will come.
  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  /// Waits for a chunk. Returns nothing once the queue is closed and empty.
  [[nodiscard]] std::optional<Chunk> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !chunks_.empty(); });
    if (chunks_.empty()) return std::nullopt;
    Chunk first = std::move(chunks_.front());
    chunks_.pop_front();
    return first;
  }

 private:
  static constexpr std::size_t max_chunks = 1024;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Chunk> chunks_;
  bool closed_ = false;
};

}  // namespace mayfly
