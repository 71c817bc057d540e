#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "backend/backend.hpp"
#include "wire/confinement.hpp"

namespace mayfly {

/// Returns the supervisor's command line inside a sandbox.
[[nodiscard]] wire::Texts supervisor_command();

/// Returns the CPU limit as microseconds in each `wire::cpu_period`.
[[nodiscard]] std::int64_t cpu_quota_of(const EnforcedLimits& limits);

/// Translates a spec into the supervisor's first frame. `filter` is the seccomp program that
/// FilterCache gives for the spec. A pure function.
[[nodiscard]] wire::Confinement confinement_of(const SandboxSpec& spec,
                                               std::chrono::seconds lifetime, std::string filter);

/// Sends that frame to a supervisor that waits for it. A failure shows as the stream's end.
void send_confinement(Lease& lease, const wire::Confinement& confinement);
/// The same for a supervisor that waits for several frames, which have these payloads.
void send_first_frames(Lease& lease, const wire::Texts& payloads);

/// Returns the Spawn of the Python that starts before its code is known.
[[nodiscard]] wire::Spawn interpreter_spawn(const Commands& commands);

}  // namespace mayfly
