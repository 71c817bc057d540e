#pragma once

#include "base/units.hpp"
#include "mayfly/process.hpp"
#include "mayfly/session.hpp"
#include "policy/spec.hpp"

/// The limits on a session's processes; docs/processes.md lists them.
namespace mayfly {

constexpr std::size_t max_running_processes = 16;
constexpr std::size_t max_ended_processes = 64;

/// The most that the host keeps of the commands and the output of one session's processes.
[[nodiscard]] Bytes room_for_processes(const Limits& limits);

/// Describes a process as the run that it resembles, for the checks and the audit log.
[[nodiscard]] Request run_resembling(const ProcessRequest& request, const SessionOptions& session);

/// Refuses a request that is malformed, or that the policy or its scan does not allow. Otherwise it
/// gives the scan's findings.
[[nodiscard]] Expected<std::vector<Finding>> check_process(const ProcessRequest& request,
                                                           const SessionOptions& session,
                                                           const PolicySpec& policy);

[[nodiscard]] Expected<void> check_terminal(const Terminal& size);

}  // namespace mayfly
