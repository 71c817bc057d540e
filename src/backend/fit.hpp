#pragma once

#include <set>
#include <string>
#include <vector>

#include "policy/spec.hpp"

namespace mayfly {

/// How a policy is run on one host.
struct Fit {
  std::string runtime;
  std::int64_t nano_cpus = 0;  ///< The policy's, or all that the host has if that is less.
  bool engine_loopback = false;
  std::set<std::string> unenforced;
  std::vector<std::string> warnings;
  /// The engine's name for the runtime, where that is not the policy's.
  std::string runtime_entry{};
  /// The engine can start nothing with no-new-privileges, so the supervisor alone sets that bit.
  bool omit_no_new_privileges = false;
  bool disable_selinux_label = false;

  bool operator==(const Fit&) const = default;
};

/// Notes that a limit cannot be enforced, which is an error unless the policy waives it.
[[nodiscard]] Expected<void> go_without(const PolicySpec& policy, const std::string& limit,
                                        const std::string& cause, const std::string& cure,
                                        Fit& fit);

/// How many of the host's tasks a sandbox may have. gVisor's own threads count there, and reaching
/// the limit would kill it; its guest is held by RLIMIT_NPROC, which gives a clean EAGAIN. Under
/// other runtimes RLIMIT_NPROC would count across sandboxes.
[[nodiscard]] std::int64_t host_tasks(const Limits& limits, std::string_view runtime);

}  // namespace mayfly
