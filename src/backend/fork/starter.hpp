#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backend/common/filter.hpp"
#include "backend/local/driver.hpp"
#include "backend/local/keeper.hpp"

namespace mayfly::forking {

/// The host's hold on a starter, the process that makes every sandbox and template of one backend;
/// see supervisor/fork/starter.hpp. Thread-safe. The destructor waits until all of them are
/// removed.
///
/// A keeper is the starter's parent. Its leftovers are one cgroup, inside which all the others are.
class Starter {
 public:
  [[nodiscard]] static Expected<std::shared_ptr<Starter>> start(
      const local::SharedResources& shared, const PolicySpec& policy);

  [[nodiscard]] const local::Cgroups& cgroups() const { return *cgroups_; }
  [[nodiscard]] const LayeredFilters& filters() const { return filters_; }
  [[nodiscard]] bool is_alive() const;
  /// Says that it does not answer, and must be replaced. The sandboxes that it has go on.
  void retire() { is_retired_ = true; }
  [[nodiscard]] bool is_retired() const { return is_retired_; }
  [[nodiscard]] bool is_usable() const { return !is_retired_ && is_alive(); }

  /// Asks for a sandbox; wire/fork_protocol.hpp says what the descriptors are.
  [[nodiscard]] Expected<void> order(const std::string& name,
                                     std::span<const int> descriptors) const;

 private:
  [[nodiscard]] Expected<void> spawn(const local::SharedResources& shared);
  [[nodiscard]] Expected<void> send_settings(const local::SharedResources& shared,
                                             const PolicySpec& policy) const;
  [[nodiscard]] Expected<void> wait_until_ready() const;

  LayeredFilters filters_;
  local::Streams streams_;
  std::unique_ptr<local::Keeper> keeper_;
  std::optional<local::Cgroups> cgroups_;
  std::vector<std::string> cgroup_parents_;
  std::atomic<bool> is_retired_ = false;
};

}  // namespace mayfly::forking
