#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "mayfly/error.hpp"

/// What `mayfly keys` does to a key file.
namespace mayfly::service {

/// As a key's lifetime, this means that the key never expires.
constexpr Millis forever = Millis::max();

struct NewKey {
  std::vector<std::string> policies{};
  bool is_for_metrics = false;
  Millis lifetime = forever;
};

/// Adds a key and returns its secret.
[[nodiscard]] Expected<std::string> add_key(const std::string& path, const std::string& name,
                                            const NewKey& settings);

/// Gives a key a new secret, and returns it. Every earlier secret stops working after `grace` at
/// the latest. Without a `lifetime`, the key gets the one that it had, from now on.
[[nodiscard]] Expected<std::string> rotate_key(const std::string& path, const std::string& name,
                                               Millis grace, std::optional<Millis> lifetime = {});

[[nodiscard]] Expected<void> revoke_key(const std::string& path, const std::string& name);

}  // namespace mayfly::service
