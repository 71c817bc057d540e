#pragma once

#include "backend/local/program_driver.hpp"

namespace mayfly::firejail {

/// Returns the driver for `runtime: firejail`. firejail makes the network namespace and a jail.
/// Since it is itself the jail's PID 1, the supervisor makes the rest inside.
[[nodiscard]] std::unique_ptr<local::Driver> make_driver();

}  // namespace mayfly::firejail
