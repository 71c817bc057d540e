#pragma once

namespace mayfly {

/// Returns the exit code that a shell reports for a process which the signal ended.
[[nodiscard]] constexpr int exit_code_for_signal(int signal) { return 128 + signal; }

}  // namespace mayfly
