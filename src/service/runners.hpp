#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "mayfly/runner.hpp"
#include "service/key.hpp"

namespace mayfly::service {

/// Whatever works under a policy holds its runner, and so keeps that policy across a reload.
using RunnerHandle = std::shared_ptr<Runner>;

/// The service's runners, one for each policy, and the rule for which key may use which.
/// Thread-safe.
class Runners {
 public:
  /// The first runner has the default policy. Without keys, every caller may use every policy.
  /// No key may use a private policy.
  Runners(std::vector<Runner> runners, bool has_keys, std::vector<std::string> private_policies);

  /// The policy must be one of the service's.
  [[nodiscard]] RunnerHandle named(const std::string& policy) const;
  [[nodiscard]] std::vector<RunnerHandle> all() const;
  [[nodiscard]] std::vector<RunnerHandle> usable_by(const Key& key) const;
  /// Finds a runner by its policy's name; an empty name means the default. Fails with
  /// "unknown_policy" or "forbidden".
  [[nodiscard]] Expected<RunnerHandle> find(const Key& key, const std::string& policy) const;
  /// The memory of the largest sandbox that any policy starts.
  [[nodiscard]] std::int64_t largest_memory() const;

  /// Puts each runner in the place of the one whose policy has the same name, all at once. An old
  /// runner's pool is closed. The runner itself is destroyed on a thread of this object, once
  /// nothing holds it. Throws std::system_error, and changes nothing, if that thread cannot start.
  void replace(std::vector<Runner> newer);
  /// How many runners were replaced and still exist.
  [[nodiscard]] std::size_t retired_count() const;

 private:
  [[nodiscard]] bool may_use(const Key& key, const std::string& policy) const;
  void destroy_unused();

  const bool has_keys_;
  const std::vector<std::string> private_policies_;
  const std::string default_policy_;
  mutable std::mutex mutex_;
  std::vector<RunnerHandle> current_;
  std::vector<RunnerHandle> retired_;
  std::jthread reaper_;
};

}  // namespace mayfly::service
