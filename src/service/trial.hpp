#pragma once

#include <stop_token>

#include "mayfly/runner.hpp"

namespace mayfly::service {

/// Checks that a newer policy breaks nothing that the current one can do on this host. It starts a
/// sandbox for Python, or else for the first language, and for each language whose settings have
/// changed. It may pull their images. No code runs, and nothing is logged.
[[nodiscard]] Expected<void> try_successor(Runner& newer, Runner& current,
                                           const std::stop_token& stop);

}  // namespace mayfly::service
