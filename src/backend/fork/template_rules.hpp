#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "base/time.hpp"
#include "plan/sandbox_spec.hpp"

/// Which sandboxes get a forked interpreter, and for how long one template serves. No I/O.
namespace mayfly::forking {

/// The forks of a template share its hash seed and address layout, so it is replaced after these.
constexpr std::int64_t max_forks = 10'000;
constexpr std::chrono::minutes max_template_age{30};

[[nodiscard]] inline bool is_spent(std::int64_t forks, Clock::duration age) {
  return forks >= max_forks || age >= max_template_age;
}

/// Returns the spec of the template for a sandbox, or nothing if its program must be started in it.
///
/// A template has more rights than a guest, so nothing that a container's client has chosen goes
/// into it. Its image and its command are the policy's or mayfly's, and so are its limits and
/// mounts.
[[nodiscard]] std::optional<SandboxSpec> template_spec(const PolicySpec& policy,
                                                       const SandboxSpec& sandbox);

}  // namespace mayfly::forking
