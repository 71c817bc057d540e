#pragma once

#include <sys/types.h>

#include <optional>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::guest {

/// The guest's main program, and the supervisor's ends of its pipes, which never block.
struct Process {
  pid_t pid = 0;
  Fd in;
  Fd out;
  Fd err;
  Fd control;  ///< To the bootstrap of an interpreter that waits.
};

/// Starts the program in a session of its own. Returns 0, or an errno.
[[nodiscard]] int start_process(const wire::Spawn& spawn, Process& process);

/// Reaps whatever has ended. If that includes the main program, ends every other process too and
/// tells how it went. With `force`, the main program is ended first.
[[nodiscard]] std::optional<wire::Exit> reap(pid_t main, bool force);

/// What a live process has used so far.
[[nodiscard]] wire::Usage usage_of(pid_t pid);

}  // namespace mayfly::guest
