// Shell commands, as Connect calls.

#include <fmt/core.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "server/adapters/e2b/connect.hpp"
#include "server/adapters/e2b/sandboxes.hpp"
#include "server/adapters/reader.hpp"
#include "server/adapters/translation.hpp"
#include "server/run_stream.hpp"

namespace mayfly::server::e2b {
namespace {

using Shared = std::shared_ptr<Sandbox>;

std::string event(const char* name, const Json& fields) {
  return connect::frame({{"event", {{name, fields}}}});
}

// A command that can be listed and killed, until this is destroyed.
class Listed {
 public:
  Listed(Shared sandbox, const Json& config, const std::stop_token& hung_up)
      : sandbox_(std::move(sandbox)), on_hang_up_(hung_up, [this] { killed_.request_stop(); }) {
    const std::lock_guard lock(sandbox_->mutex);
    pid_ = ++sandbox_->last_pid;
    sandbox_->processes[pid_] = {config, killed_};
  }
  ~Listed() {
    const std::lock_guard lock(sandbox_->mutex);
    sandbox_->processes.erase(pid_);
  }
  Listed(const Listed&) = delete;
  Listed& operator=(const Listed&) = delete;

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] std::stop_token killed() const { return killed_.get_token(); }

 private:
  const Shared sandbox_;
  int pid_ = 0;
  std::stop_source killed_;
  std::stop_callback<std::function<void()>> on_hang_up_;
};

std::string ending(const Expected<Result>& result) {
  const bool killed = !result && result.error().code == "cancelled";
  if (!result && !killed)
    return connect::last_frame(connect::code_of(result.error()), sentence(result.error()));
  if (result && result->status == Status::timeout)
    return connect::last_frame("deadline_exceeded", why_stopped(*result));
  if (result && result->status == Status::rejected)
    return connect::last_frame("permission_denied", why_stopped(*result));
  const bool exited = result && result->exit_code && !result->signal;
  const std::string status = exited           ? fmt::format("exit status {}", *result->exit_code)
                             : killed         ? "signal: killed"
                             : result->signal ? fmt::format("signal: {}", *result->signal)
                                              : why_stopped(*result);
  Json end{{"exitCode", exited ? *result->exit_code : -1}, {"exited", exited}, {"status", status}};
  if (end["exitCode"] != 0) end["error"] = status;
  return event("end", end) + connect::last_frame();
}

Expected<Response> start(Dispatcher& dispatcher, Exchange& exchange, const Shared& sandbox) {
  const auto message = connect::read_message(exchange.body);
  if (!message) return failure(message);
  if (message->contains("pty") || member(*message, "stdin") == true)
    return unsupported("a terminal, or input to a command");
  const Json& config = member(*message, "process");
  Reader reader(config);
  Request request = request_in(*sandbox, reader.text_map("envs"));
  const std::vector<std::string> args = reader.texts("args");
  const std::string directory = resolved(reader.text("cwd"));
  if (const auto read = reader.outcome(); !read) return failure(read);
  if (member(config, "cmd") != "/bin/bash" || args.size() != 3 || args[1] != "-c")
    return unsupported("commands other than /bin/bash -l -c COMMAND");
  request.language = "bash";
  request.code = script_in(directory, args[2]);
  const auto millis =
      static_cast<double>(parse_whole(exchange.header("connect-timeout-ms")).value_or(0));
  request.timeout = lowered(millis / 1000, sandbox->open->policy.timeout());

  const auto listed = std::make_shared<Listed>(sandbox, config, exchange.hung_up);
  exchange.hung_up = listed->killed();
  auto job = dispatcher.admit(exchange, std::move(request), sandbox->open, true);
  if (!job) return failure(job);
  const auto on_output = [](Stream stream, const std::string& bytes) {
    return bytes.empty()
               ? ""
               : event("data", {{stream == Stream::out ? "stdout" : "stderr", to_base64(bytes)}});
  };
  return stream_run(
      exchange,
      [listed, run = std::move(*job)](const OutputCallback& output) { return run(output); },
      {connect::stream_type, event("start", {{"pid", listed->pid()}}), on_output, ending});
}

Expected<Response> list(Exchange& /*exchange*/, const Shared& sandbox) {
  Json all = Json::array();
  const std::lock_guard lock(sandbox->mutex);
  for (const auto& [pid, process] : sandbox->processes)
    all.push_back({{"pid", pid}, {"config", process.config}});
  return json_reply({{"processes", std::move(all)}});
}

Expected<Response> send_signal(Exchange& exchange, const Shared& sandbox) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  if (member(*body, "signal") != "SIGNAL_SIGKILL") return unsupported("signals other than SIGKILL");
  const std::lock_guard lock(sandbox->mutex);
  for (auto& [pid, process] : sandbox->processes) {
    if (member(member(*body, "process"), "pid") != pid) continue;
    process.killed.request_stop();
    return json_reply(Json::object());
  }
  return fail("not_found", "the process was not found", "");
}

}  // namespace

std::vector<SandboxRoute> process_routes(Dispatcher& dispatcher) {
  return {{"POST", "/process.Process/Start", std::bind_front(start, std::ref(dispatcher))},
          {"POST", "/process.Process/List", list},
          {"POST", "/process.Process/SendSignal", send_signal},
          {"POST", "/process.Process/{}", [](Exchange& exchange, const Shared& /*sandbox*/) {
             return unsupported("the call " + quote(exchange.parameters.at(0)));
           }}};
}

}  // namespace mayfly::server::e2b
