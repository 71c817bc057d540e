#pragma once

#include <string>

#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Asks the kernel how the sandbox is really confined, so that the host can check it against the
/// policy. The caller fills in `localhost`, `hides_message_queues` and `fork_differences`.
[[nodiscard]] wire::Hello inspect_confinement();

/// Whether the sandbox's cgroup has counted an OOM kill. gVisor shows no such count.
[[nodiscard]] bool cgroup_saw_oom_kill();

}  // namespace mayfly::supervisor
