#pragma once

#include "backend/local/driver.hpp"

namespace mayfly::microvm {

/// Returns the driver for `runtime: qemu`, a microVM on KVM, or for `qemu-emulated`, which is the
/// same without KVM.
[[nodiscard]] std::unique_ptr<local::Driver> make_qemu_driver(const std::string& runtime);

}  // namespace mayfly::microvm
