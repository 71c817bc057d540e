#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "base/fd.hpp"
#include "wire/messages.hpp"

/// Finds and starts the guest's programs.
namespace mayfly::supervisor {

/// Leaves no signal blocked or ignored, for a process that is about to become a program.
void restore_default_signals();

/// Returns this process's variables with the program's own, and those that its bootstrap needs.
[[nodiscard]] wire::Texts environment_for(const wire::Spawn& spawn);

/// Starts the program in a process group of its own, with these as its descriptors 0, 1 and so on.
/// Returns 0, or an errno.
[[nodiscard]] int start_program(const wire::Spawn& spawn, std::span<const Fd> descriptors,
                                pid_t& pid);

/// Gives a fault if the program or the next one is missing, or may not be run.
[[nodiscard]] std::optional<wire::Fault> check_programs(const wire::Spawn& spawn);

}  // namespace mayfly::supervisor
