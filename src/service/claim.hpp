#pragma once

#include <functional>
#include <utility>

namespace mayfly::service {

/// Holds a part of a limited resource, such as a running slot, and gives it back when it is
/// destroyed. The resource's owner must outlive it.
class Claim {
 public:
  /// Holds nothing.
  Claim() = default;
  explicit Claim(std::function<void()> give_back) : give_back_(std::move(give_back)) {}
  Claim(Claim&& other) noexcept { give_back_.swap(other.give_back_); }
  Claim& operator=(Claim&& other) noexcept {
    release();
    give_back_.swap(other.give_back_);
    return *this;
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { release(); }

  /// Gives the resource back early.
  void release() noexcept {
    if (give_back_) give_back_();
    give_back_ = nullptr;
  }

 private:
  std::function<void()> give_back_;
};

}  // namespace mayfly::service
