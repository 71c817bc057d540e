#pragma once

#include <vector>

#include "compat/e2b/routes.hpp"

namespace mayfly::compat::e2b {

/// The Connect calls that watch a folder: three for a client that polls, and one that streams.
[[nodiscard]] std::vector<SandboxRoute> watcher_routes();

}  // namespace mayfly::compat::e2b
