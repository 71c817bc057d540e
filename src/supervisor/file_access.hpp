#pragma once

#include "supervisor/link.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Serves a file request. Returns 0 after it has sent `done`, or else an errno.
[[nodiscard]] int access_files(const wire::Access& access, const Replies& replies);

}  // namespace mayfly::supervisor
