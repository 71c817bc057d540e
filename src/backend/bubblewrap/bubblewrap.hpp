#pragma once

#include <memory>

#include "backend/local/program_driver.hpp"

namespace mayfly::bubblewrap {

/// Returns the driver for `runtime: bubblewrap`, which works with or without root.
[[nodiscard]] std::unique_ptr<local::Driver> make_driver();

/// Returns the driver for `runtime: wasm`. It runs the host's wasmer and clang under bubblewrap.
[[nodiscard]] std::unique_ptr<local::Driver> make_wasm_driver();

}  // namespace mayfly::bubblewrap
