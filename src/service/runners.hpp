#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mayfly/runner.hpp"
#include "service/key_file.hpp"

namespace mayfly::service {

/// The service's runners, one for each policy, and the rule for which key may use which.
/// Thread-safe.
class Runners {
 public:
  /// The first runner has the default policy. Without keys, every caller may use every policy.
  /// No key may use a private policy.
  Runners(std::vector<Runner> runners, bool has_keys, std::vector<std::string> private_policies);

  /// The policy must be one of the service's.
  [[nodiscard]] Runner& named(const std::string& policy);
  [[nodiscard]] std::vector<Runner>& all() { return runners_; }
  [[nodiscard]] std::vector<Runner*> usable_by(const Key& key);
  /// Finds a runner by its policy's name; an empty name means the default. Fails with
  /// "unknown_policy" or "forbidden".
  [[nodiscard]] Expected<Runner*> find(const Key& key, const std::string& policy);
  /// The memory of the largest sandbox that any policy starts.
  [[nodiscard]] std::int64_t largest_memory() const;

 private:
  [[nodiscard]] bool may_use(const Key& key, const Runner& runner) const;

  std::vector<Runner> runners_;
  const bool has_keys_;
  const std::vector<std::string> private_policies_;
};

}  // namespace mayfly::service
