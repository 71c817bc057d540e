#pragma once

namespace mayfly::supervisor {

/// Starts the guest, relays its streams and files as frames over stdin and stdout, and exits, which
/// ends the sandbox, when the host goes or its deadline passes.
[[noreturn]] void supervise();

}  // namespace mayfly::supervisor
