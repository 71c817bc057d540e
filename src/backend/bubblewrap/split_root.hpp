#pragma once

#include <string>

#include "mayfly/error.hpp"
#include "wire/messages.hpp"

namespace mayfly::bubblewrap {

/// Returns bwrap's arguments for a root that shows the image at `root`, and in which the missing
/// mount points can be made. Each folder above one of them is made anew in bwrap's own tmpfs, and
/// the image's entries are bound into it one by one. This needs no overlay, and so no root.
///
/// The missing paths must pass through no symbolic link. Fails with "policy_unsupported" if those
/// folders have more than 1,000 entries together.
[[nodiscard]] Expected<wire::Texts> split_root(const std::string& root, const wire::Texts& missing);

}  // namespace mayfly::bubblewrap
