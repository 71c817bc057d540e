#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Starts the program in a process group of its own, with these as its descriptors 0, 1 and so on.
/// Returns 0, or an errno.
[[nodiscard]] int start_process(const wire::Spawn& spawn, std::span<const Fd> descriptors,
                                pid_t& pid);

/// Whether start_process would find the program, and may run it. Returns 0, or an errno.
[[nodiscard]] int check_program(const std::string& name, const std::string& directory);

/// Whether a process of the guest's could put a program where start_process would look for it.
[[nodiscard]] bool could_be_made(const std::string& name, const std::string& directory);

/// Reaps whatever has ended. If that includes the main program, ends every other process too and
/// tells how it went. With `force`, the main program is ended first.
[[nodiscard]] std::optional<wire::Exit> reap_all(pid_t main, bool force);

/// Likewise in a session, where other processes live on: `force` ends the program's group, and
/// the kernel's end is told too. Either id may be 0.
[[nodiscard]] std::optional<wire::Exit> reap_one(pid_t main, pid_t kernel, bool force);

/// What a live process has used so far.
[[nodiscard]] wire::Number memory_of(pid_t pid);
[[nodiscard]] wire::Number cpu_micros_of(pid_t pid);

}  // namespace mayfly::supervisor
