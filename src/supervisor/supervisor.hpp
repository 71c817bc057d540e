#pragma once

namespace mayfly::supervisor {

/// Serves the host's frames on stdin and stdout: it starts the guest's processes, and relays their
/// streams and files. When the host is gone or the deadline passes, it exits, which ends the
/// sandbox.
[[noreturn]] void supervise();

}  // namespace mayfly::supervisor
