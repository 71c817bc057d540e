#include "container/guest_process.hpp"

#include <fmt/core.h>

#include <csignal>
#include <utility>

#include "audit/records.hpp"
#include "base/crypto.hpp"
#include "base/exit_code.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "runner/command_line.hpp"
#include "runner/execution.hpp"
#include "runner/runner_parts.hpp"

namespace mayfly::container {
namespace {

constexpr Millis kill_grace = 2s;

wire::Spawn spawn_of(const ProcessPlan& plan, const std::vector<ResourceLimit>& limits) {
  wire::Spawn spawn{.argv = plan.command,
                    .env = entries_of(plan.env),
                    .directory = plan.directory,
                    .searches_own_path = true,
                    .has_terminal = plan.terminal,
                    .terminal_size = {plan.terminal_size.rows, plan.terminal_size.columns}};
  for (const ResourceLimit& limit : limits) {
    spawn.resource_limits.insert(spawn.resource_limits.end(),
                                 {limit.resource, limit.soft, limit.hard});
  }
  return spawn;
}

// Gives `python -c CODE ARGUMENTS` to the interpreter that waits in the sandbox.
void use_waiting_python(Command& command, const ProcessPlan& plan, const Commands& waiting) {
  command.program =
      wire::Spawn{.argv = waiting.run, .directory = waiting.directory, .uses_bootstrap = true};
  command.settings.args.assign(plan.command.begin() + 2, plan.command.end());
}

// Clients choose their exit codes by these words, which are Docker's.
Failure explain_start_error(const Error& error, const ProcessPlan& plan) {
  if (error.code != "program_missing") return Failure(error);
  const std::string program = quote(plan.command.front());
  if (error.message.ends_with(errno_text(EACCES))) {
    return fail("program_denied", fmt::format("cannot start {}: permission denied", program),
                "Make the file executable for the policy's user.");
  }
  return fail("program_missing",
              fmt::format("cannot start {}: executable file not found in $PATH", program),
              "Use an image that has the program, or change the command.");
}

}  // namespace

GuestProcess::GuestProcess(const Context& context, const Blueprint& blueprint,
                           std::shared_ptr<LiveSandbox> live, std::shared_ptr<Streams> streams)
    : context_(context),
      blueprint_(blueprint),
      live_(std::move(live)),
      streams_(std::move(streams)),
      id_(random_hex(16)),
      process_(live_->sandbox(), context.spec().limits, kill_grace,
               std::bind_front(&OutputLog::append, &streams_->output())) {
  result_.id = id_;
  describe_sandbox(live_->sandbox(), result_);
  result_.warm = live_->was_pooled();
}

GuestProcess::~GuestProcess() { set_foreground(false); }

Expected<void> GuestProcess::record_start(const ProcessPlan& plan, Role role) {
  Pipeline& pipeline = context_.parts().pipeline;
  const Request request = with_inline_code({.args = plan.command,
                                            .env = plan.env,
                                            .caller = blueprint_.owner.name,
                                            .network = blueprint_.config.network});
  Json record = audit::start_record(id_, request, context_.policy());
  record["container"] = blueprint_.id;
  if (role == Role::exec) record["exec"] = true;
  return pipeline.record_start(std::move(record));
}

Expected<void> GuestProcess::spawn(const ProcessPlan& plan, Role role,
                                   const std::stop_token& stop) {
  Sandbox& sandbox = live_->sandbox();
  Command command{.program = spawn_of(plan, blueprint_.config.resource_limits),
                  .settings = {.ends_all = role == Role::main, .signals_group = false},
                  .keeps_stdin_open = plan.keeps_stdin_open};
  if (role == Role::main && sandbox.spec().commands.uses_bootstrap) {
    use_waiting_python(command, plan, sandbox.spec().commands);
  }
  const auto started = process_.start(command, stop);
  if (!started) return explain_start_error(started.error(), plan);
  return {};
}

Expected<void> GuestProcess::start(const ProcessPlan& plan, Role role,
                                   const std::stop_token& stop) {
  result_.findings = plan.findings;
  result_.warnings.insert(result_.warnings.end(), plan.warnings.begin(), plan.warnings.end());
  if (auto logged = record_start(plan, role); !logged) return logged;
  set_foreground(true);
  auto started = spawn(plan, role, stop);
  if (!started) {
    std::ignore = context_.parts().pipeline.record(audit::error_record(result_, started.error()));
  }
  return started;
}

void GuestProcess::set_foreground(bool is_foreground) {
  const std::lock_guard lock(mutex_);
  if (is_foreground && !foreground_call_ && !has_ended_) {
    foreground_call_ = live_->begin_call();
    const RunLog log = context_.parts().pipeline.run_log(id_);
    live_->begin_command(log.egress_recorder(), blueprint_.config.network);
  } else if (!is_foreground && foreground_call_) {
    foreground_call_.reset();
    for (std::string& warning : live_->end_command()) {
      result_.warnings.push_back(std::move(warning));
    }
  }
}

bool GuestProcess::write(std::string_view bytes, const std::stop_token& stop) {
  return process_.write(bytes, stop).has_value();
}

Outcome GuestProcess::judge(const LimitedProcess::End& end) {
  {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
  }
  set_foreground(false);
  give_verdict(end.ending, end.memory_kill, std::nullopt, result_);

  Outcome outcome{.error = end.kill_reason};
  outcome.out_of_memory = end.memory_kill != MemoryKill::no;
  // A process that has passed a limit counts as killed, even if it got to its own exit first.
  outcome.exit_code = result_.exit_code.value_or(exit_code_for_signal(SIGKILL));
  if (!end.ending.exit && !end.ending.was_stopped() && !outcome.out_of_memory) {
    outcome.error = "its sandbox died";
  }
  return outcome;
}

Outcome GuestProcess::follow(const Deadlines& deadlines) {
  const LimitedProcess::End end = process_.follow(deadlines, {});
  Outcome outcome = judge(end);

  result_.wall_ms = to_millis(end.taken);
  result_.stdout_data = streams_->output().text(Stream::out);
  result_.stderr_data = streams_->output().text(Stream::err);
  if (!outcome.error.empty()) {
    result_.warnings.push_back(outcome.error);
    // After `docker run --rm` or an exec, a client has no other way to learn the cause.
    streams_->output().append(
        Stream::err, fmt::format("mayfly: the process was killed because {}\n", outcome.error));
  }
  context_.service.count_run({context_.policy().name(), blueprint_.owner.name}, result_, end.taken);
  const auto logged = context_.parts().pipeline.record(audit::result_record(result_));
  if (!logged) {
    outcome.error = "its result is not in the audit log: " + logged.error().message;
    streams_->output().append(Stream::err, fmt::format("mayfly: {}\n", outcome.error));
  }
  return outcome;
}

}  // namespace mayfly::container
