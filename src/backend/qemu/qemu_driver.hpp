#pragma once

#include "backend/local/program_driver.hpp"

namespace mayfly::qemu {

/// Returns the driver for `runtime: qemu`, a microVM on KVM, or for `qemu-emulated`, which is the
/// same without KVM. The machine's kernel enforces the policy's limits, and the host's cgroup holds
/// the machine as a whole.
[[nodiscard]] std::unique_ptr<local::Driver> make_driver(const std::string& runtime);

}  // namespace mayfly::qemu
