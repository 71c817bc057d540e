#pragma once

#include "supervisor/link.hpp"
#include "wire/messages.hpp"

namespace mayfly::supervisor {

/// Does what the host asks with a session's files, and answers. Returns 0, or an errno.
[[nodiscard]] int access_files(const wire::Access& access, Link& link);

}  // namespace mayfly::supervisor
