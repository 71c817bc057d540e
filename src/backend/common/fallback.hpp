#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.hpp"

namespace mayfly {

/// A backend, and those of the policy's runtimes that it starts.
struct Choice {
  std::vector<std::string> runtimes;
  std::unique_ptr<Backend> backend;
};

/// Returns a backend that uses the first choice that the host has, with a warning if that is not
/// the very first. A fault of an engine that was once reached is an error, and never a reason to
/// use a later choice.
///
/// While a later choice is in use, the earlier ones are probed every `probe_interval`. Once one of
/// them appears, the later choice's sandboxes stop being current.
[[nodiscard]] std::unique_ptr<Backend> first_available(std::vector<Choice> choices,
                                                       Millis probe_interval = 2s);

}  // namespace mayfly
