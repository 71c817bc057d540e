#pragma once

#include <sys/types.h>

#include <optional>

#include "wire/messages.hpp"

/// Signals, reaps and measures the supervisor's children. As PID 1, it inherits every orphan too.
namespace mayfly::supervisor {

struct EndedChild {
  pid_t pid = 0;
  wire::Exit exit;
};

enum class Wait { no, yes };

/// Reaps one child that has ended. It gives nothing if there is none.
[[nodiscard]] std::optional<EndedChild> reap_child(Wait wait);
/// Whether any child is left, be it running or not yet reaped.
[[nodiscard]] bool has_children();

/// Signals the process group that the process was started in, and the process if it has left that.
void signal_group(pid_t leader, int signal);
/// Kills every process of the sandbox but the supervisor.
void kill_all();

/// These two tell what a live process has used so far.
[[nodiscard]] wire::Number memory_of(pid_t pid);
[[nodiscard]] wire::Number cpu_micros_of(pid_t pid);

}  // namespace mayfly::supervisor
