#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {

constexpr Bytes max_config_size{mib};

/// Sets options from a YAML file whose keys are their names without the leading dashes. It leaves
/// alone those in `already_set`, and says so. Fails with "usage".
[[nodiscard]] Expected<void> apply_config_file(const std::string& path,
                                               const std::vector<Option>& options,
                                               const std::set<std::string>& already_set);

/// Returns the option, with a relative path in a configuration file starting at that file's folder.
[[nodiscard]] Option taking_paths(Option option);
/// The same for an option that takes a policy, which may also be a shipped one's name.
[[nodiscard]] Option taking_policies(Option option);
/// The same for an option that takes PATH or PATH=POLICY.
[[nodiscard]] Option taking_sockets(Option option);

}  // namespace mayfly::cli
