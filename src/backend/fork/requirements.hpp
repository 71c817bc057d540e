#pragma once

#include <string>
#include <string_view>

#include "mayfly/error.hpp"
#include "policy/spec.hpp"

namespace mayfly::forking {

constexpr const char* how_to_allow_user_namespaces =
    "Allow this user to make user namespaces: see user.max_user_namespaces and, on Ubuntu, "
    "kernel.apparmor_restrict_unprivileged_userns. In a container, mayfly must be privileged.";

/// Does what Driver::check does. It changes nothing on the host.
[[nodiscard]] Expected<std::string> check_requirements(const PolicySpec& policy);

/// Whether a kernel's release, such as "6.1.0-18-amd64", has all the calls that the runtime makes.
[[nodiscard]] bool is_kernel_new_enough(std::string_view release);

}  // namespace mayfly::forking
