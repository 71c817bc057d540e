// Commands and terminals, as Connect calls. Each is a process of the sandbox's session.

#include <csignal>
#include <utility>

#include "base/text.hpp"
#include "compat/e2b/command_request.hpp"
#include "compat/e2b/command_stream.hpp"
#include "compat/e2b/connect.hpp"
#include "compat/e2b/routes.hpp"
#include "compat/reader.hpp"

namespace mayfly::compat::e2b {
namespace {

using service::ProcessCall;
using service::ProcessTicket;

// A program that cannot be started has no pid, and has the cause as its only output.
Failure explain_unstarted_command(ProcessTicket& ticket, const ProcessInfo& process) {
  const auto output = ticket.read(process.id, 0, 0ms);
  if (!output) return failure(output);
  return fail("invalid_request", printable(trim(output->bytes)),
              "Check the command's cwd, and that the image has the program.");
}

Expected<Response> start_command(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  auto request = read_command_request(exchange);
  if (!request) return failure(request);
  request->process.network = sandbox.state->network;
  service::Caller& caller = *exchange.caller;
  auto ticket = service.admit_process_call(caller, sandbox.session, ProcessCall::waiting);
  if (!ticket) return failure(ticket);
  const auto process = service.start_process(caller, sandbox.session, request->process);
  if (!process) return failure(process);
  if (process->pid == 0) return explain_unstarted_command(*ticket, *process);

  sandbox.state->commands.add({.session_id = sandbox.session->id(),
                               .id = process->id,
                               .pid = process->pid,
                               .tag = std::move(request->tag),
                               .config = std::move(request->config)},
                              *ticket);
  return stream_command(std::move(*ticket), sandbox.session, *process, 0);
}

Failure command_not_found() {
  return fail("process_not_found", "the process was not found: it has ended, or never ran", "");
}

Expected<ProcessInfo> find_command(const Sandbox& sandbox, ProcessTicket& ticket,
                                   const Json& message) {
  const auto id = sandbox.state->commands.find(sandbox.session->id(), member(message, "process"));
  if (!id) return command_not_found();
  return ticket.get(*id);
}

// As in E2B, the stream has only what the process prints from now on.
Expected<Response> connect_to_command(Service& service, Exchange& exchange,
                                      const Sandbox& sandbox) {
  const auto message = connect::read_message(exchange.body);
  if (!message) return failure(message);
  auto ticket = service.admit_process_call(*exchange.caller, sandbox.session, ProcessCall::waiting);
  if (!ticket) return failure(ticket);
  const auto process = find_command(sandbox, *ticket, *message);
  if (!process) return failure(process);
  return stream_command(std::move(*ticket), sandbox.session, *process, process->output_size);
}

Expected<Response> list_commands(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  auto ticket = service.admit_process_call(*exchange.caller, sandbox.session, ProcessCall::listing);
  if (!ticket) return failure(ticket);
  const auto processes = ticket->list();
  if (!processes) return failure(processes);
  const CommandTable& commands = sandbox.state->commands;
  return json_reply({{"processes", commands.describe_running(sandbox.session->id(), *processes)}});
}

Expected<void> send_command_input(ProcessTicket& ticket, int id, const Json& message) {
  Reader input(member(message, "input"));
  const char* name = input.has("pty") ? "pty" : "stdin";
  const std::string bytes = input.decode_base64(name, input.required_text(name));
  if (auto read = input.outcome(); !read) return read;
  return ticket.write(id, bytes);
}

Expected<void> close_command_stdin(ProcessTicket& ticket, int id, const Json& /*message*/) {
  return ticket.close_stdin(id);
}

Expected<void> signal_command(ProcessTicket& ticket, int id, const Json& message) {
  const Json& signal = member(message, "signal");
  if (signal == "SIGNAL_SIGKILL" || signal == SIGKILL) return ticket.signal(id, SIGKILL);
  if (signal == "SIGNAL_SIGTERM" || signal == SIGTERM) return ticket.signal(id, SIGTERM);
  return unsupported("signals other than SIGKILL and SIGTERM");
}

Expected<void> update_command(ProcessTicket& ticket, int id, const Json& message) {
  if (member(message, "pty").is_null()) return {};
  const auto size = read_pty_size(member(message, "pty"));
  if (!size) return failure(size);
  return ticket.resize(id, *size);
}

// Answers a call that does something to a command which runs.
template <Expected<void> (*act)(ProcessTicket&, int, const Json&), ProcessCall call>
Expected<Response> act_on_command(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  const auto message = take_object(exchange);
  if (!message) return failure(message);
  auto ticket = service.admit_process_call(*exchange.caller, sandbox.session, call);
  if (!ticket) return failure(ticket);
  const auto process = find_command(sandbox, *ticket, *message);
  if (!process) return failure(process);
  if (process->status) return command_not_found();
  if (const auto done = act(*ticket, process->id, *message); !done) return failure(done);
  return json_reply(Json::object());
}

Expected<Response> refuse_call(Service& /*service*/, Exchange& exchange,
                               const Sandbox& /*sandbox*/) {
  return unsupported("the call " + quote(exchange.parameters.at(0)));
}

}  // namespace

std::vector<SandboxRoute> process_routes() {
  using enum ProcessCall;
  return {{"POST", "/process.Process/Start", start_command},
          {"POST", "/process.Process/Connect", connect_to_command},
          {"POST", "/process.Process/List", list_commands},
          {"POST", "/process.Process/SendInput", act_on_command<send_command_input, waiting>},
          {"POST", "/process.Process/CloseStdin", act_on_command<close_command_stdin, acting>},
          {"POST", "/process.Process/SendSignal", act_on_command<signal_command, acting>},
          {"POST", "/process.Process/Update", act_on_command<update_command, acting>},
          {"POST", "/process.Process/{}", refuse_call}};
}

}  // namespace mayfly::compat::e2b
