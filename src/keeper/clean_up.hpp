#pragma once

#include "wire/keeping.hpp"

namespace mayfly::keeper {

/// Kills this process's children and all in the cgroups, and removes the leftovers. The folder goes
/// last, and stays for the next sweep if anything else did; the result is then false.
[[nodiscard]] bool clean_up(const std::string& folder, const wire::Leftovers& leftovers);

}  // namespace mayfly::keeper
