#pragma once

#include <sys/types.h>

#include "wire/keeper_protocol.hpp"

namespace mayfly::keeper {

/// Starts a program as the leader of a new session, in the working folder. Returns the child's
/// process id, or 0 if the fork failed. A child whose set-up fails says why on stderr and exits.
[[nodiscard]] pid_t start(wire::Start command);

}  // namespace mayfly::keeper
