#pragma once

#include <string>

#include "base/json.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly::docker {

/// Translates a spec into the body of POST /containers/create, without labels. A pure function.
///
/// The body names the image by its id if the spec has one, so that the image cannot change between
/// the look at its volumes and the create.
[[nodiscard]] Json create_body(const SandboxSpec& spec, const std::string& supervisor_volume);

/// This label marks the volumes that hold a supervisor.
constexpr const char* volume_label = "mayfly.volume";

}  // namespace mayfly::docker
