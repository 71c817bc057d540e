#pragma once

#include "wire/keeper_protocol.hpp"

namespace mayfly::keeper {

/// Kills this process's children and every process in the sandbox's cgroups, and removes the
/// leftovers. The sandbox's folder is removed last. If a process or a cgroup remains, the folder is
/// kept for the next sweep to find. Returns whether everything was removed.
[[nodiscard]] bool clean_up(const std::string& folder, const wire::Leftovers& leftovers);

}  // namespace mayfly::keeper
