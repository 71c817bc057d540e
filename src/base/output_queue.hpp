#pragma once

#include <algorithm>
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
    bool is_event = false;  ///< The bytes are no output, and go to the reader as they are.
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
    const auto latest = std::find_if(chunks_.rbegin(), chunks_.rend(), [&](const Chunk& chunk) {
      return !chunk.is_event && chunk.stream == stream;
    });
    // If the reader is far behind, the order between the streams is given up to keep the chunks
    // few.
    const bool is_far_behind = chunks_.size() >= max_chunks;
    if (latest != chunks_.rend() && (latest == chunks_.rbegin() || is_far_behind)) {
      latest->bytes += bytes;
    } else {
      chunks_.push_back({stream, std::string(bytes)});
    }
    changed_.notify_one();
  }

  /// Adds something other than output. The caller must bound how much of it there is.
  void push_event(std::string bytes) {
    const std::lock_guard lock(mutex_);
    chunks_.push_back({.stream = Stream::out, .bytes = std::move(bytes), .is_event = true});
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
