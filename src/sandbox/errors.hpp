#pragma once

#include "base/fail.hpp"
#include "plan/sandbox_spec.hpp"
#include "wire/messages.hpp"

/// Words what went wrong in a sandbox as an error for the caller.
namespace mayfly {

/// The sandbox has died, has stopped answering or has broken the protocol.
[[nodiscard]] Failure sandbox_lost();
[[nodiscard]] Failure stdin_closed();

/// A process could not be started, or its files could not be put into the workspace.
[[nodiscard]] Failure explain_start_fault(const wire::Fault& fault, const SandboxSpec& spec);

/// A file request failed.
[[nodiscard]] Failure explain_file_fault(const wire::Fault& fault, const wire::Access& access);

}  // namespace mayfly
