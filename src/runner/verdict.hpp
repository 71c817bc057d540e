#pragma once

#include <cstdint>
#include <optional>

#include "backend/backend.hpp"
#include "mayfly/result.hpp"
#include "wire/messages.hpp"

/// These functions decide a run's status from what the host has seen. They do no I/O.
namespace mayfly {

/// What the host saw of a program's end.
struct Ending {
  bool compiling = false;
  /// These three are the host's reasons for stopping the program.
  bool timed_out = false;
  bool flooded = false;
  bool cancelled = false;
  /// It is absent if the supervisor died, or broke the protocol.
  std::optional<wire::Exit> exit{};
  /// The exit shows more CPU time than the request allows, whether or not the program was stopped.
  bool passed_cpu_limit = false;
  /// A cell has ended, and the kernel that ran it has not.
  bool interpreter_lives_on = false;
  /// A cell has ended with its kernel, which therefore has not reported the cell's peak of memory.
  bool interpreter_died = false;

  [[nodiscard]] bool was_stopped() const { return timed_out || flooded || cancelled; }
};

/// Whether the program exited with 0, by itself and within its limits.
[[nodiscard]] bool is_clean(const Ending& ending);

/// Says how hard to look for a kill for memory that nobody has reported yet. `memory_in_use` is
/// what the sandbox held when the run began.
[[nodiscard]] OomCheck oom_check_for(const Ending& ending, const Limits& limits,
                                     std::int64_t memory_in_use, Clock::duration lasted);

/// Sets the status, the exit code and the usage. `memory_limit` is the request's own, if it has
/// one.
void give_verdict(const Ending& ending, MemoryKill memory_kill,
                  std::optional<std::int64_t> memory_limit, Result& result);

}  // namespace mayfly
