#include "runner/steps.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "runner/code_placement.hpp"
#include "wire/frames.hpp"

namespace mayfly {
namespace {

// In this time a supervisor must kill the program, and hand over its last output and its files.
constexpr Millis single_run_grace = 600ms;
// A session has more to lose, and its Python may be in a `finally` block.
constexpr Millis session_grace = 2s;
constexpr Millis interrupt_interval = 400ms;
// Node.js is killed in time for the session to live on without it.
constexpr Millis node_grace = session_grace / 2;
// A longer CPU time is as good as none, and could overflow in microseconds.
constexpr Millis max_cpu_time = 1000h;

// A command with all that the run step has in common wherever it runs, but with no program yet.
Command run_step(const Job& job) {
  const Request& request = job.request;
  const Millis cpu_time = std::min(request.cpu_time.value_or(0ms), max_cpu_time);
  Command command;
  command.settings = {.cpu_micros = std::chrono::microseconds(cpu_time).count(),
                      .takes_reports = true,
                      .returns_changes = true,
                      .changes_limit = job.limits.files.count,
                      .offers_tools = !request.tools.empty()};
  command.stdin_data = request.stdin_data;
  command.keeps_stdin_open = request.stdin_fd.has_value();
  return command;
}

std::vector<Upload> uploads_of(const Job& job, wire::FileHeader::Placement placement) {
  std::vector<Upload> uploads;
  for (const File& file : job.request.files)
    uploads.push_back({file.path, file.content, placement});
  return uploads;
}

std::vector<std::string> tool_names(const Request& request) {
  std::vector<std::string> names;
  for (const Tool& tool : request.tools) names.push_back(tool.name);
  return names;
}

// Puts other arguments in the place of the code's file, which the command must have.
void replace_code_file(wire::Texts& argv, const Job& job, const wire::Texts& replacement) {
  const auto place = argv.erase(std::ranges::find(argv, job.commands.code_file));
  argv.insert(place, replacement.begin(), replacement.end());
}

// The files go in with the first step.
RunSteps program_steps(const Job& job, CodePlacement code, std::vector<Upload> files,
                       const Environment& env) {
  const Request& request = job.request;
  const Commands& commands = code.commands;
  RunSteps steps{.compile = std::nullopt,
                 .run = run_step(job),
                 .stop_rules = {},
                 .changed_source = std::move(code.changed_source)};
  files.insert(files.end(), code.files.begin(), code.files.end());

  CommandLine line = run_command(commands, env);
  line.env.insert(line.env.end(), code.run_env.begin(), code.run_env.end());
  if (commands.is_node && !request.tools.empty()) {
    line.env.push_back("_MAYFLY_TOOLS=" + join(tool_names(request), " "));
  }
  if (commands.uses_bootstrap) {
    steps.run.settings.args = request.args;
  } else {
    line.argv.insert(line.argv.end(), request.args.begin(), request.args.end());
  }
  steps.run.program = wire::Spawn{.argv = std::move(line.argv),
                                  .env = std::move(line.env),
                                  .directory = code.run_directory,
                                  .uses_bootstrap = commands.uses_bootstrap,
                                  .preload = commands.preload,
                                  .is_node = commands.is_node};
  if (commands.compile.empty()) {
    steps.run.files = std::move(files);
    return steps;
  }

  CommandLine compiler = compile_command(commands, env);
  steps.compile = Command{.program = wire::Spawn{.argv = std::move(compiler.argv),
                                                 .env = std::move(compiler.env),
                                                 .directory = code.compile_directory,
                                                 .next_program = commands.run.front()},
                          .files = std::move(files)};
  steps.run.follows_guest_code = true;
  return steps;
}

// The steps of a program that has its sandbox to itself.
RunSteps sole_program_steps(const Job& job, CodePlacement code) {
  RunSteps steps = program_steps(job, std::move(code), uploads_of(job, wire::FileHeader::direct),
                                 job.request.env);
  if (steps.compile) steps.compile->settings.ends_all = true;
  steps.run.settings.ends_all = true;
  steps.stop_rules = {.grace = single_run_grace};
  return steps;
}

RunSteps steps_in_session(const Job& job, CodePlacement code, const Environment& session_env) {
  Environment env = job.request.env;
  env.insert(session_env.begin(), session_env.end());
  RunSteps steps =
      program_steps(job, std::move(code), uploads_of(job, wire::FileHeader::atomic), env);
  steps.stop_rules = {.grace = session_grace, .keeps_sandbox = true};
  return steps;
}

}  // namespace

Millis timeout_of(const Job& job) { return job.request.timeout.value_or(job.limits.timeout); }

RunSteps single_run_steps(const Job& job) {
  RunSteps steps = sole_program_steps(job, place_code(job));
  steps.run.sandbox_lifetime =
      std::chrono::ceil<std::chrono::seconds>(timeout_of(job) + time_to_collect(job.limits.files));
  return steps;
}

RunSteps series_steps(const Job& job, std::span<const Upload> case_files) {
  RunSteps steps = sole_program_steps(job, place_code(job, case_files));
  steps.run.settings.returns_changes = false;
  return steps;
}

Expected<RunSteps> session_program_steps(const Job& job, bool is_code_path_in_use) {
  auto code = place_session_code(job, is_code_path_in_use);
  if (!code) return failure(code);
  return steps_in_session(job, std::move(*code), {});
}

RunSteps cell_steps(const Job& job, const Environment& session_env, wire::Texts dropped_contexts) {
  const Request& request = job.request;
  Command run = run_step(job);
  run.program = CellCommand{{.context = request.context,
                             .directory = request.directory,
                             .args = request.args,
                             .env = entries_of(request.env),
                             .dropped_contexts = std::move(dropped_contexts),
                             .session_env = entries_of(session_env),
                             .has_tools = !request.tools.empty()},
                            job.source};
  run.files = uploads_of(job, wire::FileHeader::atomic);
  return {.compile = std::nullopt,
          .run = std::move(run),
          .stop_rules = {.signal = SIGINT,
                         .repeat_every = interrupt_interval,
                         .grace = session_grace,
                         .keeps_sandbox = true}};
}

RunSteps node_cell_steps(const Job& job, const Environment& session_env, bool is_new_context) {
  const Request& request = job.request;
  wire::Spawn kernel{.argv = job.commands.run,
                     .env = entries_of(session_env),
                     .directory = request.directory,
                     .is_node = true,
                     .node_context = request.context};
  replace_code_file(kernel.argv, job, {fmt::format("{}/node/kernel.js", wire::volume_path)});
  const Json cell{{"code", job.source},
                  {"args", request.args},
                  {"env", request.env},
                  {"tools", tool_names(request)},
                  {"is_new_context", is_new_context}};
  Command run = run_step(job);
  run.program = NodeCellCommand{std::move(kernel), dump(cell)};
  run.files = uploads_of(job, wire::FileHeader::atomic);
  return {.compile = std::nullopt,
          .run = std::move(run),
          .stop_rules = {.signal = SIGINT,
                         .repeat_every = node_grace,
                         .grace = session_grace,
                         .keeps_sandbox = true,
                         .kill_after = node_grace}};
}

RunSteps bash_context_steps(const Job& job, const Environment& session_env, bool is_new_context) {
  const Request& request = job.request;
  // Bash's file is never in the working directory, so placing it cannot fail.
  CodePlacement code = place_session_code(job, /*is_path_in_use=*/false).value();
  RunSteps steps = steps_in_session(job, std::move(code), session_env);
  auto& shell = std::get<wire::Spawn>(steps.run.program);
  replace_code_file(
      shell.argv, job,
      {"-c", fmt::format(R"(source {}/bash/context.sh; source "$0")", wire::volume_path),
       "./" + job.commands.code_file});

  std::vector<std::string> run_variables;
  for (const auto& [name, value] : request.env) run_variables.push_back(name);
  shell.env.push_back("_MAYFLY_STATE_FILE=/dev/shm/.mayfly-bash-" + sha256(request.context));
  shell.env.push_back("_MAYFLY_RUN_VARIABLES=" + join(run_variables, " "));
  shell.env.emplace_back(is_new_context ? "_MAYFLY_NEW_CONTEXT=1" : "_MAYFLY_NEW_CONTEXT=");
  return steps;
}

}  // namespace mayfly
