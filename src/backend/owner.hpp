#pragma once

#include <string>

namespace mayfly {

/// This process, as "boot id/PID namespace/pid/start time": no other ever has the same.
[[nodiscard]] std::string this_owner();

/// Whether the process that an owner string names can be seen to be gone. One on another machine,
/// or in another PID namespace, cannot.
[[nodiscard]] bool owner_is_gone(const std::string& owner);

}  // namespace mayfly
