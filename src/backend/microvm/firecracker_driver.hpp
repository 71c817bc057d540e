#pragma once

#include "backend/local/driver.hpp"

namespace mayfly::microvm {

/// Returns the driver for `runtime: firecracker`, which has Firecracker's jailer start each
/// microVM.
[[nodiscard]] std::unique_ptr<local::Driver> make_firecracker_driver();

}  // namespace mayfly::microvm
