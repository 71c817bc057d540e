#pragma once

#include <optional>

#include "supervisor/waiting_interpreter.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Serves the host's frames on stdin and stdout: it starts the guest's processes, and relays their
/// streams and files. When the host is gone or the lifetime ends, it exits, which ends the
/// sandbox. `interpreter` is the Python that is already in the sandbox, if any.
[[noreturn]] void supervise(wire::Number lifetime_seconds,
                            std::optional<WaitingInterpreter> interpreter = std::nullopt);

}  // namespace mayfly::supervisor
