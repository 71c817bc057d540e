#pragma once

#include <string>
#include <vector>

#include "backend/common/checkup.hpp"

/// What `mayfly doctor` says about the settings of a host that runs microVMs for strangers.
namespace mayfly::microvm {

struct HostSettings {
  bool has_smt = false;
  bool merges_pages = false;
  bool may_swap_guests = false;
  /// The CPU's flaws that the kernel reports as not mitigated.
  std::vector<std::string> open_cpu_flaws{};
  /// The trusted paths, and the folders above them, that a user other than root can change.
  std::vector<std::string> changeable_paths{};
};

/// `trusted_paths` are the monitor's programs, and the folder that it works in.
[[nodiscard]] HostSettings read_host_settings(const std::vector<std::string>& trusted_paths);

/// Adds a warning for each setting that weakens the isolation of microVMs.
void advise_on_host(const HostSettings& settings, Checkup& checkup);

}  // namespace mayfly::microvm
