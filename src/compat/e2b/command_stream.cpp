#include "compat/e2b/command_stream.hpp"

#include <fmt/core.h>

#include <csignal>
#include <cstring>
#include <functional>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "compat/e2b/connect.hpp"
#include "http/process_stream.hpp"

namespace mayfly::compat::e2b {
namespace {

std::string command_event(const char* name, const Json& fields) {
  return connect::frame({{"event", {{name, fields}}}});
}

std::string command_output_event(bool has_terminal, const ProcessOutput& output) {
  const char* stream = output.stream == Stream::out ? "stdout" : "stderr";
  return command_event("data", {{has_terminal ? "pty" : stream, to_base64(output.bytes)}});
}

// E2B words an end as Go does, such as "exit status 1" or "signal: killed".
std::string describe_command_end(const ProcessInfo& process) {
  if (process.status == Status::memory_limit) return "the sandbox ran out of memory";
  if (!process.exit_code) return join(process.warnings, "; ");
  if (!process.signal) return fmt::format("exit status {}", *process.exit_code);
  const char* name = sigdescr_np(*process.signal);
  return "signal: " + (name != nullptr ? to_lower(name) : std::to_string(*process.signal));
}

std::string command_end_frames(const ProcessInfo& process) {
  const std::string status = describe_command_end(process);
  if (process.status == Status::timeout) return connect::error_frame("deadline_exceeded", status);
  const bool has_exited = process.exit_code && !process.signal;
  Json end{{"exitCode", has_exited ? *process.exit_code : -1},
           {"exited", has_exited},
           {"status", status}};
  if (process.status != Status::ok) end["error"] = status;
  return command_event("end", end) + connect::end_frame();
}

std::string last_command_frames(const SessionHandle& session,
                                const Expected<ProcessInfo>& process) {
  if (!process) return connect::error_frame(process.error());
  const bool ended_with_sandbox = process->signal == SIGKILL && !session->check_alive();
  if (!ended_with_sandbox) return command_end_frames(*process);
  return connect::error_frame("unavailable", "the sandbox was killed or reached its end of life; " +
                                                 session->why_ended().message);
}

}  // namespace

Response stream_command(service::ProcessTicket ticket, const SessionHandle& session,
                        const ProcessInfo& process, std::int64_t offset) {
  return http::stream_process(
      std::move(ticket), {.process = process.id, .offset = offset},
      {.content_type = connect::stream_type,
       .opening = command_event("start", {{"pid", process.pid}}),
       .keepalive = command_event("keepalive", Json::object()),
       .format_output = std::bind_front(command_output_event, process.has_terminal),
       .format_end = std::bind_front(last_command_frames, session)});
}

}  // namespace mayfly::compat::e2b
