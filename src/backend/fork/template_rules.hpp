#pragma once

#include "plan/sandbox_spec.hpp"

/// Which sandboxes get a forked interpreter, and from what kind of template. No I/O.
namespace mayfly::forking {

/// Whether the sandbox's program is a Python that may come from a template. A template has more
/// rights than a guest, so its image must be the policy's, and its command the policy's or
/// mayfly's.
[[nodiscard]] bool may_have_template(const PolicySpec& policy, const SandboxSpec& sandbox);

/// Returns the spec of that template. It has nothing that a container's client has chosen.
[[nodiscard]] SandboxSpec template_spec(const PolicySpec& policy, SandboxSpec sandbox);

}  // namespace mayfly::forking
