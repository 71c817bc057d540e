#pragma once

#include <chrono>
#include <cstdint>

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

/// Whether the sandbox's program is a Python that may come from a template. A template has more
/// rights than a guest, so its image must be the policy's, and its command the policy's or
/// mayfly's.
[[nodiscard]] bool may_have_template(const PolicySpec& policy, const SandboxSpec& sandbox);

/// Returns the spec of that template. It has nothing that a container's client has chosen.
[[nodiscard]] SandboxSpec template_spec(const PolicySpec& policy, SandboxSpec sandbox);

}  // namespace mayfly::forking
