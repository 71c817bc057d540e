#pragma once

#include <stop_token>

#include "base/fail.hpp"
#include "sandbox/errors.hpp"
#include "sandbox/process.hpp"

namespace mayfly {

/// Fails if the process could not start, or if its sandbox is lost.
inline Expected<wire::Exit> wait_for_exit(Process& process, const std::stop_token& stop = {}) {
  WaitEnd end = WaitEnd::satisfied;
  while (true) {
    const ProcessStatus status = process.status();
    if (status.start_error) return Failure(*status.start_error);
    if (status.exit) return *status.exit;
    if (end == WaitEnd::stopped) return cancelled();
    if (end == WaitEnd::lost) return sandbox_lost();
    end = process.advance({.stop = stop});
  }
}

}  // namespace mayfly
