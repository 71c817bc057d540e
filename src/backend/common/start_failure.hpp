#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "backend/backend.hpp"
#include "base/fail.hpp"

/// The errors for something that starts before any of the guest's code, and does not come up.
/// `subject` says what that is, such as "the sandbox".
namespace mayfly {

/// How long an interpreter may take to come up, `preload` included, and a command's files to go in.
constexpr std::chrono::seconds startup_limit{60};

[[nodiscard]] Failure came_up_too_late(const std::string& subject);

/// `output` gives what it has printed. It is called after any wait for a report of a kill.
[[nodiscard]] Failure ended_early(Lease& lease, const std::string& subject,
                                  const std::function<std::string()>& output);

}  // namespace mayfly
