#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "service/claim.hpp"

namespace mayfly::service {

/// Lets each owner hold a bounded number of places. Thread-safe.
class Quota {
 public:
  explicit Quota(std::size_t per_owner) : per_owner_(per_owner) {}

  /// Returns nothing if the owner holds all its places.
  [[nodiscard]] std::optional<Claim> try_claim(const std::string& owner) {
    const std::lock_guard lock(mutex_);
    const std::size_t held = held_.contains(owner) ? held_[owner] : 0;
    if (held >= per_owner_) return std::nullopt;
    held_[owner] = held + 1;
    return Claim([this, owner] { release(owner); });
  }

  [[nodiscard]] std::size_t per_owner() const { return per_owner_; }

 private:
  void release(const std::string& owner) {
    const std::lock_guard lock(mutex_);
    --held_[owner];
    if (held_[owner] == 0) held_.erase(owner);
  }

  const std::size_t per_owner_;
  std::mutex mutex_;
  std::map<std::string, std::size_t> held_;
};

}  // namespace mayfly::service
