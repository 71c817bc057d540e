#pragma once

#include <sys/types.h>

#include "wire/keeping.hpp"

namespace mayfly::keeper {

/// Starts a program as the leader of a new session, in the working folder. A failure is told on
/// stderr. Returns its id, or 0.
[[nodiscard]] pid_t start(wire::Start order);

}  // namespace mayfly::keeper
