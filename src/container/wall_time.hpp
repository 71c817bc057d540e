#pragma once

#include <chrono>

namespace mayfly::container {

/// The times that clients see. Deadlines use the steady Clock instead.
using WallClock = std::chrono::system_clock;
using WallTime = WallClock::time_point;

}  // namespace mayfly::container
