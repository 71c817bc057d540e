#pragma once

#include <functional>

#include "mayfly/runner.hpp"
#include "server/exchange.hpp"

namespace mayfly::server {

/// Starts the run on a thread of its own, and replies with its `stdout` and `stderr` events, then
/// one `result` or `error`. Destroying the response waits for the run.
[[nodiscard]] Response stream_events(std::function<Expected<Result>(const OutputCallback&)> run);

}  // namespace mayfly::server
