#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/sandbox_spec.hpp"

namespace mayfly {

/// Why a limit cannot be enforced, in the words of the error that the user gets.
struct Obstacle {
  std::string cause;  ///< A clause, such as "it reports no SwapLimit".
  std::string cure;   ///< A sentence without its full stop.
};

/// A runtime that a host can start.
struct HostRuntime {
  std::string name;          ///< The name by which a policy asks for it.
  std::string engine_entry;  ///< The name under which the engine has it registered.
  /// Whether the runtime sets up a network of its own from the interfaces that the engine gives it.
  bool copies_network = false;
  /// Set if the runtime is configured to start its sandboxes outside their cgroups.
  std::optional<Obstacle> ignores_cgroups{};
};

/// What a backend has learnt about its host, in terms that every backend shares. The defaults
/// describe a host that can enforce every limit and needs no workaround.
struct HostInfo {
  /// If several have the same name, the first is used.
  std::vector<HostRuntime> runtimes{};
  /// How a user gets the policy's first runtime, in case the host lacks it.
  std::string runtime_advice{};
  std::map<Limit, Obstacle> missing_limits{};
  std::optional<std::int64_t> cores{};  ///< Empty if the host does not say.
  bool uses_selinux = false;
  bool refuses_no_new_privileges = false;
  bool loses_memory_kills = false;
  bool can_restore = false;  ///< Whether it can start a sandbox from a checkpoint of gVisor's.
};

/// Describes a host that has the runtime, enforces every limit and needs no workaround.
[[nodiscard]] inline HostInfo ideal_host(const std::string& runtime) {
  return {.runtimes = {{.name = runtime, .engine_entry = runtime}}};
}

}  // namespace mayfly
