#pragma once

#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "wire/messages.hpp"

/// Holds what a supervisor finds around it against the policy. No guest code has run by then, so
/// its report can be believed.
namespace mayfly {

/// The ways in which a sandbox is looser than the policy.
[[nodiscard]] std::vector<std::string> looseness(const wire::Hello& found, const PolicySpec& policy,
                                                 const std::string& runtime);

/// Fails if the sandbox is too loose, or if its runtime has dropped a limit that the policy does
/// not waive. Otherwise it gives a warning for each dropped limit.
[[nodiscard]] Expected<std::vector<std::string>> check_hello(const wire::Hello& found,
                                                             const PolicySpec& policy,
                                                             const SandboxFacts& facts);

}  // namespace mayfly
