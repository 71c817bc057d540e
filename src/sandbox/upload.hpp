#pragma once

#include <functional>
#include <span>

#include "sandbox/channel.hpp"
#include "sandbox/files.hpp"

namespace mayfly {

/// Sends files under an id. It returns once the channel needs their contents no more, or once
/// `has_failed` holds. The last 64 KiB are not yet written, and leave with the frames that follow.
///
/// Unless all files were sent, the caller must cancel the id before their contents go away.
[[nodiscard]] WaitEnd send_files(Channel& channel, Channel::Lock& lock, wire::Id id,
                                 std::span<const Upload> files,
                                 const std::function<bool()>& has_failed, const WaitLimits& limits);

}  // namespace mayfly
