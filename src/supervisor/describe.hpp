#pragma once

#include <optional>

#include "supervisor/link.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Serves the file request `describe`. It sends `done`, or else gives the fault.
[[nodiscard]] std::optional<wire::Fault> describe(const wire::Access& access,
                                                  const Replies& replies);

}  // namespace mayfly::supervisor
