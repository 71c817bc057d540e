#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <stop_token>
#include <utility>

namespace mayfly {

/// A counting semaphore whose waits can be stopped. It is thread-safe, and must outlive its turns.
class Gate {
 public:
  /// Holds one of the gate's places until it is destroyed or reset. An empty turn is false.
  class Turn {
   public:
    Turn() = default;
    Turn(Turn&& other) noexcept : gate_(std::exchange(other.gate_, nullptr)) {}
    Turn& operator=(Turn&& other) noexcept {
      reset();
      std::swap(gate_, other.gate_);
      return *this;
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { reset(); }

    void reset() {
      if (gate_ != nullptr) gate_->leave();
      gate_ = nullptr;
    }
    explicit operator bool() const { return gate_ != nullptr; }

   private:
    friend class Gate;
    explicit Turn(Gate* gate) : gate_(gate) {}

    Gate* gate_ = nullptr;
  };

  explicit Gate(std::size_t places) : free_places_(places) {}

  /// Waits for a free place. The turn is empty if a stop request ends the wait.
  [[nodiscard]] Turn enter(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const bool has_place = place_freed_.wait(lock, stop, [&] { return free_places_ > 0; });
    if (!has_place) return {};
    --free_places_;
    return Turn(this);
  }

  /// Like `enter`, and the turn is also empty if no place is free by the deadline.
  [[nodiscard]] Turn enter_until(std::chrono::steady_clock::time_point deadline,
                                 const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!place_freed_.wait_until(lock, stop, deadline, [&] { return free_places_ > 0; })) return {};
    --free_places_;
    return Turn(this);
  }

  /// Takes a place without waiting. The turn is empty if none is free.
  [[nodiscard]] Turn try_enter() {
    const std::lock_guard lock(mutex_);
    if (free_places_ == 0) return {};
    --free_places_;
    return Turn(this);
  }

 private:
  void leave() {
    const std::lock_guard lock(mutex_);
    ++free_places_;
    place_freed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable_any place_freed_;
  std::size_t free_places_;
};

}  // namespace mayfly
