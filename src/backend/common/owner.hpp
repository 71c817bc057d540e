#pragma once

#include <chrono>
#include <map>
#include <string>

/// A container's labels name the process that owns it and the time at which it expires, so that any
/// process can sweep it once it is abandoned.
namespace mayfly {

/// Names this process as "boot id/PID namespace/pid/start time". No other process has that name.
[[nodiscard]] std::string this_owner();

/// Whether the named process can be seen to be gone. A process on another machine, or in another
/// PID namespace, cannot.
[[nodiscard]] bool owner_is_gone(const std::string& owner);

using Labels = std::map<std::string, std::string>;
constexpr const char* owner_label = "mayfly.owner";

/// Returns the labels for a container of this process.
[[nodiscard]] Labels owner_labels(std::chrono::seconds lifetime);

/// Whether the labels are mayfly's, and have expired or name an owner that is gone.
[[nodiscard]] bool is_abandoned(Labels labels);

}  // namespace mayfly
