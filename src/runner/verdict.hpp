#pragma once

#include <optional>

#include "backend/backend.hpp"
#include "mayfly/result.hpp"
#include "wire/messages.hpp"

namespace mayfly {

/// What the host saw of a program's end.
struct Ending {
  bool compiling = false;
  bool timed_out = false;
  bool flooded = false;
  std::optional<wire::Exit> exit;  ///< None where the supervisor died, or broke the protocol.
  bool cancelled = false;
  bool lives_on = false;  ///< A cell ended, and its interpreter did not.
};

[[nodiscard]] bool is_clean(const Ending& ending);

/// How likely an unreported kill for memory is. `loaded` is what the sandbox held at the start.
[[nodiscard]] OomCheck suspicion(const Ending& ending, const Limits& limits, std::int64_t loaded,
                                 Clock::duration lasted);

/// Sets the status, the exit code and the usage.
void give_verdict(const Ending& ending, MemoryKill memory_kill, Result& result);

}  // namespace mayfly
