#pragma once

#include <memory>
#include <stop_token>

#include "sandbox/sandbox.hpp"

namespace mayfly {

/// Starts the Python that runs a session's cells and keeps their variables, and waits until it is
/// ready. The sandbox must be a Python one that has seen no code.
[[nodiscard]] Expected<std::unique_ptr<Process>> start_kernel(Sandbox& sandbox,
                                                              const std::stop_token& stop);

}  // namespace mayfly
