// Shell commands, as Connect calls.

#include <fmt/core.h>

#include <functional>
#include <utility>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "compat/e2b/connect.hpp"
#include "compat/e2b/routes.hpp"
#include "compat/reader.hpp"
#include "http/run_stream.hpp"

namespace mayfly::compat::e2b {
namespace {

// Keeps a command in its sandbox's list, where other calls can see it and kill it.
class ListedCommand {
 public:
  ListedCommand(std::shared_ptr<SandboxState> state, const Json& config,
                const std::stop_token& hung_up)
      : state_(std::move(state)), on_hang_up_(hung_up, [this] { kill_.request_stop(); }) {
    const std::lock_guard lock(state_->mutex);
    pid_ = ++state_->last_pid;
    SandboxState::Command& command = state_->commands[pid_];
    command.config = config;
    command.kill = kill_;
  }
  ~ListedCommand() { unlist(); }
  ListedCommand(const ListedCommand&) = delete;
  ListedCommand& operator=(const ListedCommand&) = delete;

  [[nodiscard]] int pid() const { return pid_; }
  // Fires when the command is killed, or its caller hangs up.
  [[nodiscard]] std::stop_token stop_token() const { return kill_.get_token(); }

  void unlist() {
    const std::lock_guard lock(state_->mutex);
    state_->commands.erase(pid_);
  }

 private:
  const std::shared_ptr<SandboxState> state_;
  int pid_ = 0;
  std::stop_source kill_;
  std::stop_callback<std::function<void()>> on_hang_up_;
};

std::string event_frame(const char* name, const Json& fields) {
  return connect::frame({{"event", {{name, fields}}}});
}

std::string output_frame(Stream stream, const std::string& bytes) {
  if (bytes.empty()) return "";
  return event_frame("data", {{stream == Stream::out ? "stdout" : "stderr", to_base64(bytes)}});
}

std::string exited_frames(int exit_code) {
  const std::string status = fmt::format("exit status {}", exit_code);
  Json end{{"exitCode", exit_code}, {"exited", true}, {"status", status}};
  if (exit_code != 0) end["error"] = status;
  return event_frame("end", end) + connect::end_frame();
}

std::string stopped_frames(const std::string& status) {
  const Json end{{"exitCode", -1}, {"exited", false}, {"status", status}, {"error", status}};
  return event_frame("end", end) + connect::end_frame();
}

std::string last_frames(const Expected<Result>& result) {
  if (!result) {
    const bool was_killed = result.error().code == "cancelled";
    return was_killed ? stopped_frames("signal: killed") : connect::error_frame(result.error());
  }
  if (result->status == Status::timeout)
    return connect::error_frame("deadline_exceeded", why_stopped(*result));
  if (result->status == Status::rejected)
    return connect::error_frame("permission_denied", why_stopped(*result));
  if (result->signal) return stopped_frames(fmt::format("signal: {}", *result->signal));
  if (!result->exit_code) return stopped_frames(why_stopped(*result));
  return exited_frames(*result->exit_code);
}

Expected<Request> read_command(const Json& config, const Exchange& exchange,
                               const Sandbox& sandbox) {
  Reader reader(config);
  Fields env = reader.text_map("envs");
  const std::vector<std::string> args = reader.texts("args");
  const std::string folder = absolute_path(reader.text("cwd"));
  if (const auto read = reader.outcome(); !read) return failure(read);
  if (member(config, "cmd") != "/bin/bash" || args.size() != 3 || args[1] != "-c")
    return unsupported("commands other than /bin/bash -l -c COMMAND");
  const std::int64_t millis = parse_whole(exchange.header("connect-timeout-ms")).value_or(0);
  const double seconds = static_cast<double>(millis) / 1000;
  return Request{.code = script_in_folder(folder, args[2]),
                 .language = "bash",
                 .env = std::move(env),
                 .timeout = clamp_time(seconds, sandbox.session->policy().timeout()),
                 .network = sandbox.state->network};
}

Expected<Response> start(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  const auto message = connect::read_message(exchange.body);
  if (!message) return failure(message);
  if (message->contains("pty") || member(*message, "stdin") == true)
    return unsupported("a terminal, or input to a command");
  const Json& config = member(*message, "process");
  auto request = read_command(config, exchange, sandbox);
  if (!request) return failure(request);

  const auto listed = std::make_shared<ListedCommand>(sandbox.state, config, exchange.hung_up);
  exchange.caller->stop = listed->stop_token();
  auto ticket = service.admit_run(*exchange.caller, std::move(*request), sandbox.session,
                                  service::WhenBusy::wait);
  if (!ticket) return failure(ticket);
  return http::stream_run(exchange, std::move(*ticket),
                          {.content_type = connect::stream_type,
                           .opening = event_frame("start", {{"pid", listed->pid()}}),
                           .format_output = output_frame,
                           .format_end = last_frames,
                           .on_run_ended = [listed] { listed->unlist(); }});
}

Expected<Response> list(Service& /*service*/, Exchange& /*exchange*/, const Sandbox& sandbox) {
  Json all = Json::array();
  const std::lock_guard lock(sandbox.state->mutex);
  for (const auto& [pid, command] : sandbox.state->commands)
    all.push_back({{"pid", pid}, {"config", command.config}});
  return json_reply({{"processes", std::move(all)}});
}

Expected<Response> send_signal(Service& /*service*/, Exchange& exchange, const Sandbox& sandbox) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  if (member(*body, "signal") != "SIGNAL_SIGKILL") return unsupported("signals other than SIGKILL");
  const Json& wanted_pid = member(member(*body, "process"), "pid");
  const std::lock_guard lock(sandbox.state->mutex);
  for (auto& [pid, command] : sandbox.state->commands) {
    if (wanted_pid != pid) continue;
    command.kill.request_stop();
    return json_reply(Json::object());
  }
  return fail("not_found", "the process was not found", "");
}

Expected<Response> refuse_call(Service& /*service*/, Exchange& exchange,
                               const Sandbox& /*sandbox*/) {
  return unsupported("the call " + quote(exchange.parameters.at(0)));
}

}  // namespace

std::vector<SandboxRoute> process_routes() {
  return {{"POST", "/process.Process/Start", start},
          {"POST", "/process.Process/List", list},
          {"POST", "/process.Process/SendSignal", send_signal},
          {"POST", "/process.Process/{}", refuse_call}};
}

}  // namespace mayfly::compat::e2b
