#pragma once

#include "compat/translation.hpp"

namespace mayfly::compat::e2b {

/// Returns the Connect stream of a process's events, with its output from the offset on.
[[nodiscard]] Response stream_command(service::ProcessTicket ticket, const SessionHandle& session,
                                      const ProcessInfo& process, std::int64_t offset);

}  // namespace mayfly::compat::e2b
