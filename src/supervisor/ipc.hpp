#pragma once

namespace mayfly::supervisor {

/// Whether the sandbox has a System V shared memory segment, semaphore set or message queue, or a
/// POSIX message queue. These outlive the process that made them.
[[nodiscard]] bool has_ipc_objects();

/// POSIX message queues can be found only where their filesystem is mounted, which gVisor cannot
/// do.
[[nodiscard]] bool sees_message_queues();
/// Where they cannot be found, this makes mq_open fail in every process that is started from now
/// on. Returns 0, or an errno.
[[nodiscard]] int forbid_unseen_message_queues();

}  // namespace mayfly::supervisor
