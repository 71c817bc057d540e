#include "runner/process_checks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "plan/sandbox_spec.hpp"
#include "request/limits.hpp"
#include "request/refusals.hpp"
#include "runner/command_line.hpp"

namespace mayfly {
namespace {

constexpr Bytes least_room_for_processes{16 * mib};
constexpr int max_terminal_side = UINT16_MAX;
constexpr Millis max_process_timeout = 24h;

std::string absolute_directory(const std::string& directory) {
  if (directory.empty()) return workspace_folder;
  if (directory.starts_with('/')) return directory;
  std::string path = workspace_folder;
  for (const std::string_view part : split(directory, '/')) {
    if (!part.empty() && part != ".") path.append("/").append(part);
  }
  return path;
}

Expected<void> check_process_fields(const ProcessRequest& request) {
  using request_refusals::invalid;
  if (request.command.empty() || request.command.front().empty()) {
    return invalid("the command names no program", R"(Send one such as ["bash", "-c", "ls"].)");
  }
  if (request.timeout && (*request.timeout < 1ms || *request.timeout > max_process_timeout)) {
    return invalid(
        fmt::format("the timeout of {} is not between 1ms and {}",
                    format_duration(*request.timeout), format_duration(max_process_timeout)),
        "Leave it out, and the process may run until the session ends.");
  }
  return request.terminal ? check_terminal(*request.terminal) : Expected<void>();
}

}  // namespace

Bytes room_for_processes(const Limits& limits) {
  // One process can always fill both of its streams, and have the largest command too.
  return std::max(least_room_for_processes, Bytes{2 * limits.output.count + mib});
}

Request run_resembling(const ProcessRequest& request, const SessionOptions& session) {
  Request run{.language = "bash",
              .args = request.command,
              .env = request.env,
              .end_user = session.end_user,
              .caller = session.caller,
              .directory = absolute_directory(request.directory),
              .network = request.network};
  run.env.insert(session.env.begin(), session.env.end());
  return run;
}

Expected<std::vector<Finding>> check_process(const ProcessRequest& request,
                                             const SessionOptions& session,
                                             const PolicySpec& policy) {
  // A process can be any program, so a policy that allows no shell allows no process.
  if (!policy.languages.contains("bash")) {
    return fail("forbidden",
                fmt::format("the policy {} has no language bash, and so allows no processes",
                            quote(policy.name)),
                "Use a policy that has bash, or send the code as a run.");
  }
  if (const auto checked = check_process_fields(request); !checked) return failure(checked);
  const auto checked = check_request(run_resembling(request, session), policy, /*in_session=*/true);
  if (!checked) return failure(checked);
  // A guest can put any program at a path that ends in "python3", so such a command is no code that
  // the scan could vouch for.
  if (policy.scan == ScanMode::reject && contains(request.command.front(), "/")) {
    return scan_command({join(request.command, " ")}, policy);
  }
  return scan_command(request.command, policy);
}

Expected<void> check_terminal(const Terminal& size) {
  const auto fits = [](int side) { return side >= 1 && side <= max_terminal_side; };
  if (fits(size.rows) && fits(size.columns)) return {};
  return request_refusals::invalid(
      fmt::format("a terminal cannot have {} rows and {} columns", size.rows, size.columns),
      fmt::format("Give each as a number from 1 to {}.", max_terminal_side));
}

}  // namespace mayfly
