#pragma once

#include <array>
#include <utility>
#include <vector>

#include "lint/compose/budget.hpp"
#include "lint/value.hpp"

namespace mayfly::linter {

/// The keys that set a service's namespaces, each with the namespace's name in messages.
constexpr std::array<std::pair<const char*, const char*>, 6> namespace_settings{{
    {"network_mode", "network"},
    {"pid", "process"},
    {"ipc", "IPC"},
    {"uts", "UTS"},
    {"userns_mode", "user"},
    {"cgroup", "cgroup"},
}};

/// Gives each container the mounts that it takes with `volumes_from`, and the host's namespaces
/// that it joins with "service:NAME". Each is placed at the line that takes it. The two vectors
/// hold the same services in the same order.
void add_shared_settings(const std::vector<Value>& services, std::vector<Container>& containers,
                         Budget& budget);

}  // namespace mayfly::linter
