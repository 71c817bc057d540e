#pragma once

#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "plan/sandbox_spec.hpp"
#include "wire/messages.hpp"

/// These functions hold a started sandbox against its spec. They do no I/O.
namespace mayfly {

/// What a supervisor finds around itself. No guest code has run by then, so it can be believed.
using Observed = wire::Hello;

/// Fails with "sandbox_too_loose" if there is a violation, and with "limit_unenforceable" if the
/// runtime has dropped a limit that is not waived. Otherwise it returns a warning for each dropped
/// limit that the spec's own warnings do not name.
[[nodiscard]] Expected<std::vector<std::string>> verify_sandbox(const SandboxSpec& spec,
                                                                const Observed& observed);

/// Lists the ways in which the sandbox is looser than its spec, apart from the cgroup's limits.
[[nodiscard]] std::vector<std::string> find_violations(const SandboxSpec& spec,
                                                       const Observed& observed);

}  // namespace mayfly
