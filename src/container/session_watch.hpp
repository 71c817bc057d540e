#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "container/live_sandbox.hpp"

namespace mayfly::container {

/// Holds a container to the service's limits for sessions: its age, its idle time and its
/// background CPU time. It gives the reason to end the container, or nothing after a stop request.
[[nodiscard]] std::optional<std::string> wait_for_session_limit(const Context& context,
                                                                LiveSandbox& live, Deadline started,
                                                                const std::stop_token& stop);

}  // namespace mayfly::container
