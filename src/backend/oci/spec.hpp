#pragma once

#include <string>

#include "backend/local/program_driver.hpp"
#include "base/json.hpp"

namespace mayfly::oci {

/// Translates a spec into the sandbox's config.json, with its root at that path. A pure function.
///
/// The result has no seccomp section. The supervisor loads the filter, so that it is compiled once
/// and not for every sandbox, and the host refuses a sandbox that reports none.
[[nodiscard]] Json runtime_spec(const SandboxSpec& spec, const local::Instance& instance,
                                const std::string& root);

}  // namespace mayfly::oci
