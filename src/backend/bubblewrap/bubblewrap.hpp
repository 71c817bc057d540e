#pragma once

#include "backend/local/driver.hpp"

namespace mayfly::bubblewrap {

/// For `runtime: bubblewrap`, with or without root.
[[nodiscard]] std::unique_ptr<local::Driver> make_driver();

/// For `runtime: wasm`: wasmer and clang are the host's, and run in such a sandbox.
[[nodiscard]] std::unique_ptr<local::Driver> make_wasm_driver();

}  // namespace mayfly::bubblewrap
