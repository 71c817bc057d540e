#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "mayfly/error.hpp"

namespace mayfly::local {

/// Starts a program in a session of its own. It gets the descriptors as 0, 1, 2 and so on, and
/// nothing else of this process: no other descriptor, no variable and no signal setting.
[[nodiscard]] Expected<pid_t> spawn(std::vector<std::string> argv,
                                    const std::vector<int>& descriptors);

/// Waits for that child alone. Returns false if it is known to have failed.
[[nodiscard]] bool wait_for(pid_t child);

/// Runs a program to its end, and returns what it printed. If it does not exit with 0, the error's
/// message has that text.
[[nodiscard]] Expected<std::string> run_tool(const std::vector<std::string>& argv);

}  // namespace mayfly::local
