#pragma once

#include <chrono>
#include <map>
#include <string>

namespace mayfly {

/// This process, as "boot id/PID namespace/pid/start time": no other ever has the same.
[[nodiscard]] std::string this_owner();

/// Whether the process that an owner string names can be seen to be gone. One on another machine,
/// or in another PID namespace, cannot.
[[nodiscard]] bool owner_is_gone(const std::string& owner);

using Labels = std::map<std::string, std::string>;
constexpr const char* owner_label = "mayfly.owner";

/// The labels by which a container of this process is swept once nobody can own it.
[[nodiscard]] Labels owner_labels(std::chrono::seconds lifetime);

/// Whether labels are ours, and have expired or name an owner that is gone.
[[nodiscard]] bool is_abandoned(Labels labels);

}  // namespace mayfly
