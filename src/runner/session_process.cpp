#include "runner/session_process.hpp"

#include <fmt/core.h>

#include <csignal>
#include <utility>

#include "audit/records.hpp"
#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/scope_exit.hpp"
#include "runner/command_line.hpp"
#include "runner/execution.hpp"
#include "runner/process_checks.hpp"
#include "sandbox/errors.hpp"

namespace mayfly {
namespace {

Command command_for_process(const ProcessRequest& request, const Request& run,
                            const PolicySpec& policy) {
  Environment env = run.env;
  if (request.terminal && !policy.env.contains("TERM")) env.try_emplace("TERM", "xterm");
  const Terminal size = request.terminal.value_or(Terminal());
  return {.program = wire::Spawn{.argv = request.command,
                                 .env = entries_of(env),
                                 .directory = run.directory,
                                 .searches_own_path = true,
                                 .has_terminal = request.terminal.has_value(),
                                 .terminal_size = {size.rows, size.columns}},
          .settings = {.reports_pid = true},
          .keeps_stdin_open = request.open_stdin || request.terminal,
          .follows_guest_code = true};
}

}  // namespace

SessionProcess::SessionProcess(Surroundings surroundings, int id, const ProcessRequest& request,
                               const std::vector<Finding>& findings)
    : session_(std::move(surroundings)),
      id_(id),
      run_id_(random_hex(16)),
      has_terminal_(request.terminal.has_value()),
      timeout_(request.timeout),
      log_({.id = id,
            .command = request.command,
            .directory = run_resembling(request, session_.options).directory,
            .has_terminal = has_terminal_,
            .findings = findings}) {
  result_.id = run_id_;
  result_.findings = findings;
}

std::shared_ptr<SessionProcess::Running> SessionProcess::running() const {
  const std::lock_guard lock(mutex_);
  return running_;
}

Expected<void> SessionProcess::record_start(const ProcessRequest& request, const Request& run) {
  Pipeline& pipeline = session_.pipeline;
  Request recorded = with_inline_code(run);
  recorded.timeout = request.timeout.value_or(session_.options.max_age);
  Json record = audit::start_record(run_id_, recorded, pipeline.policy());
  record["session"] = session_.session_id;
  record["process"] = id_;
  record["directory"] = run.directory;
  if (has_terminal_) record["terminal"] = true;
  return pipeline.record_start(std::move(record));
}

Expected<void> SessionProcess::record_action(const char* action, const Json& details) {
  Json record{{"event", "process"},
              {"id", run_id_},
              {"session", session_.session_id},
              {"process", id_},
              {"action", action}};
  record.update(details);
  return session_.pipeline.record(std::move(record));
}

Expected<void> SessionProcess::start(const ProcessRequest& request, const std::stop_token& stop) {
  auto share = session_.sandbox.share(stop);
  if (!share) return failure(share);
  const Request run = run_resembling(request, session_.options);
  if (auto logged = record_start(request, run); !logged) return logged;
  running_ = std::make_shared<Running>(std::move(*share), session_.pipeline.spec().limits,
                                       std::bind_front(&SessionProcess::keep_output, this));
  Expected<void> started = spawn(request, run, stop);
  if (started) return {};
  if (session_.sandbox.has_ended()) started = Failure(session_.sandbox.ended_error());
  close_network();
  std::ignore = session_.pipeline.record(audit::error_record(result_, started.error()));
  let_go();
  return started;
}

Expected<void> SessionProcess::spawn(const ProcessRequest& request, const Request& run,
                                     const std::stop_token& stop) {
  Sandbox& sandbox = running_->share->sandbox();
  describe_sandbox(sandbox, result_);
  if (egress::Proxy* const proxy = sandbox.proxy()) {
    network_run_ = proxy->ledger().begin_run(session_.pipeline.run_log(run_id_).egress_recorder(),
                                             request.network);
  }
  std::stop_source either_stop;
  const auto pass_on_stop = [&] { either_stop.request_stop(); };
  const std::stop_callback on_callers_stop(stop, pass_on_stop);
  const std::stop_callback on_session_end(session_.sandbox.end_token(), pass_on_stop);

  started_at_ = Clock::now();
  const Command command = command_for_process(request, run, session_.pipeline.spec());
  if (auto started = running_->process.start(command, either_stop.get_token()); !started) {
    return started;
  }
  log_.set_pid(running_->process.pid());
  try {
    follower_ = std::jthread([this] { follow(); });
  } catch (const std::system_error& cause) {
    return no_thread(cause);
  }
  return {};
}

// Output stops at the first piece that does not fit, so that what is kept has no gap.
void SessionProcess::keep_output(Stream stream, std::string_view bytes) {
  if (is_out_of_room_) return;
  if (session_.take_room(std::ssize(bytes))) {
    log_.append(stream, bytes);
    return;
  }
  is_out_of_room_ = true;
  const Bytes room = room_for_processes(session_.pipeline.spec().limits);
  running()->process.kill(
      fmt::format("the session's running processes have printed {} together", format_size(room)),
      Status::output_limit);
}

std::optional<std::string> SessionProcess::find_passed_deadline() {
  const Clock::duration age = Clock::now() - started_at_;
  if (timeout_ && age >= *timeout_)
    return "it reached its timeout of " + format_duration(*timeout_);
  // A process has as much time as a run before its CPU time counts as background work.
  SessionSandbox::Share& share = *running_->share;
  if (age >= session_.pipeline.spec().limits.timeout) share.move_to_background();
  return share.find_reason_to_stop();
}

void SessionProcess::follow() {
  LimitedProcess::End end = running_->process.follow([this] { return find_passed_deadline(); },
                                                     session_.sandbox.end_token());
  // A write passes on output too, so the last one must have returned before the log is finished.
  const Gate::Turn no_writer = one_writer_.enter({});
  close_network();
  if (end.ending.exit && end.memory_kill == MemoryKill::no) running_->share->save_workspace();
  judge(std::move(end));

  if (session_.pipeline.has_audit()) {
    Result recorded = result_;
    recorded.stdout_data = log_.text(Stream::out);
    recorded.stderr_data = log_.text(Stream::err);
    const auto logged = session_.pipeline.record(audit::result_record(recorded));
    if (!logged) {
      result_.warnings.push_back("its result is not in the audit log: " + logged.error().message);
    }
  }
  let_go();
  log_.finish(result_);
}

void SessionProcess::judge(LimitedProcess::End end) {
  if (!end.kill_reason.empty()) {
    result_.warnings.push_back("the process was killed because " + end.kill_reason);
  }
  if (!end.ending.exit) {
    end.ending.exit = wire::Exit{.signal = SIGKILL};
    const bool has_ended = session_.sandbox.has_ended();
    result_.warnings.push_back(has_ended ? session_.sandbox.ended_error().message
                                         : "the process has ended with the session's sandbox");
  }
  give_verdict(end.ending, end.memory_kill, std::nullopt, result_);
  result_.wall_ms = to_millis(end.taken);
}

void SessionProcess::close_network() {
  egress::Proxy* const proxy = running_->share->sandbox().proxy();
  if (proxy == nullptr) return;
  for (std::string& warning : proxy->ledger().end_run(network_run_)) {
    result_.warnings.push_back(std::move(warning));
  }
}

// This can be the end of the sandbox, which must not happen under the lock.
void SessionProcess::let_go() {
  std::shared_ptr<Running> last;
  const std::lock_guard lock(mutex_);
  last.swap(running_);
}

Expected<void> SessionProcess::write(std::string_view bytes, const std::stop_token& stop) {
  const Gate::Turn turn = one_writer_.enter(stop);
  if (!turn) return cancelled();
  const std::shared_ptr<Running> held = running();
  if (!held) return stdin_closed();
  session_.sandbox.activity().begin_use();
  const ScopeExit leave([this] { session_.sandbox.activity().end_use(); });
  for (std::size_t taken = 0; taken < bytes.size(); taken += wire::chunk_size) {
    const auto written = write_piece(held->process, bytes.substr(taken, wire::chunk_size), stop);
    if (written) continue;
    if (session_.sandbox.has_ended()) return Failure(session_.sandbox.ended_error());
    Error error = written.error();
    if (taken > 0 || error.code == "stdin_blocked") {
      error.message += fmt::format("; {} of the {} bytes were written", taken, bytes.size());
    }
    return Failure(error);
  }
  return {};
}

Expected<void> SessionProcess::write_piece(LimitedProcess& process, std::string_view piece,
                                           const std::stop_token& stop) {
  // What is typed into a terminal is code, and what goes down a pipe is data.
  const Json input = has_terminal_ ? audit::excerpt(piece) : audit::digest(piece);
  if (auto logged = record_action("stdin", input); !logged) return logged;
  return process.write(piece, stop, Clock::now() + session_.pipeline.spec().limits.timeout);
}

Expected<void> SessionProcess::close_stdin() {
  if (has_terminal_) {
    return fail("invalid_request", "a terminal's input cannot be closed",
                "Send the byte 4, which is Ctrl-D.");
  }
  if (const auto held = running()) held->process.close_stdin();
  return {};
}

Expected<void> SessionProcess::signal(int number) {
  if (number < 1 || number >= NSIG) {
    return fail("invalid_request", fmt::format("there is no signal {}", number),
                fmt::format("Give a number from 1 to {}.", NSIG - 1));
  }
  const std::shared_ptr<Running> held = running();
  if (!held) return {};
  if (auto logged = record_action("signal", {{"signal", number}}); !logged) return logged;
  held->process.signal(number);
  return {};
}

Expected<void> SessionProcess::resize(const Terminal& size) {
  if (!has_terminal_) {
    return fail("invalid_request", "the process has no terminal", "Start it with one.");
  }
  if (auto checked = check_terminal(size); !checked) return checked;
  if (const auto held = running()) held->process.resize({size.rows, size.columns});
  return {};
}

}  // namespace mayfly
