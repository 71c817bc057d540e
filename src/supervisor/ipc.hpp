#pragma once

namespace mayfly::supervisor {

/// Whether the sandbox has a System V shared memory segment, semaphore set or message queue, or a
/// POSIX message queue. These outlive the process that made them.
[[nodiscard]] bool has_ipc_objects();

/// POSIX message queues can be found only where their filesystem is mounted. Where it is not, this
/// keeps the guest from making any.
void forbid_unseen_message_queues();

}  // namespace mayfly::supervisor
