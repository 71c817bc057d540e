#pragma once

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Ends the supervisor, and so the sandbox, after that long. It can only bring the end nearer.
void exit_within(wire::Number seconds);

/// The guest may send any signal, so all are blocked but the deadline's alarm, which checks the
/// clock. Gives a descriptor that tells of children that have ended.
[[nodiscard]] Fd take_over_signals();

}  // namespace mayfly::supervisor
