#pragma once

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Makes the supervisor exit after that many seconds, which ends the sandbox. A later call can only
/// bring the deadline forward.
void exit_within(wire::Number seconds);

/// Blocks every signal but SIGALRM, because the guest may send any of them. The SIGALRM handler
/// checks the clock, so a forged alarm does nothing. Returns a descriptor that becomes readable
/// when a child exits.
[[nodiscard]] Fd block_signals_and_watch_children();

}  // namespace mayfly::supervisor
