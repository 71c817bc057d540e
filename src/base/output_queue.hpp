#pragma once

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "mayfly/runner.hpp"

namespace mayfly {

/// Carries a guest's output to another thread, so that a slow reader does not hold up the run's
/// clock. The policy's output limit bounds it.
class OutputQueue {
 public:
  struct Chunk {
    Stream stream;
    std::string bytes;
  };

  void push(Stream stream, std::string_view bytes) {
    const std::lock_guard lock(mutex_);
    // Far behind, the order between the two streams is given up so that chunks stay few.
    const std::size_t reach = std::min<std::size_t>(chunks_.size(), chunks_.size() < 1024 ? 1 : 2);
    const auto end = chunks_.rbegin() + static_cast<std::ptrdiff_t>(reach);
    const auto last =
        std::find_if(chunks_.rbegin(), end, [&](auto& chunk) { return chunk.stream == stream; });
    if (last != end) {
      last->bytes += bytes;
    } else {
      chunks_.push_back({stream, std::string(bytes)});
    }
    changed_.notify_one();
  }

  struct Close {
    void operator()(OutputQueue* queue) const {
      const std::lock_guard lock(queue->mutex_);
      queue->closed_ = true;
      queue->changed_.notify_one();
    }
  };
  /// Closes the queue at the end of its scope.
  using Closer = std::unique_ptr<OutputQueue, Close>;

  /// Waits for a chunk; none once the queue is closed and empty.
  [[nodiscard]] std::optional<Chunk> pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !chunks_.empty(); });
    if (chunks_.empty()) return std::nullopt;
    Chunk first = std::move(chunks_.front());
    chunks_.pop_front();
    return first;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Chunk> chunks_;
  bool closed_ = false;
};

}  // namespace mayfly
