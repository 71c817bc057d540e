#pragma once

#include <sys/types.h>

#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Compares a forked interpreter with this process, as the kernel shows them: their users, rights,
/// filters, namespaces, cgroups and roots. It also looks for a thread or a descriptor that the fork
/// must not have. The host checks this process against the policy, and so checks both.
[[nodiscard]] wire::Texts differences_from_own(pid_t fork);

}  // namespace mayfly::supervisor
