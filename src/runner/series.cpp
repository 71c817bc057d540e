#include "runner/series.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/code_file.hpp"
#include "sandbox/startup.hpp"

namespace mayfly {
namespace {

// A sandbox's lifetime is fixed at its launch. It is that of one run, plus `startup_limit` for
// collecting the run's files. A series collects none, so it may start new runs for that long.
constexpr auto max_reuse = startup_limit;

// The workspace is left off the path meanwhile, because its files may have standard modules' names.
constexpr std::string_view template_main = R"(import sys
workspace, sys.path[0] = sys.path[0], "{}/python"
from _mayfly import forks
forks.serve(workspace)
)";

// Such a guest can change more than a reset undoes.
bool can_be_made_clean(const SandboxSpec& spec) {
  return spec.mounts.read_only_root && spec.user.uid != 0 && spec.user.capabilities.empty();
}

bool is_named_in(const std::vector<std::string>& command, const std::string& folder) {
  return std::ranges::any_of(command,
                             [&](const std::string& word) { return contains(word, folder); });
}

// Contestants' quick ways to read, such as one large read() or mmap(), need stdin to be a file.
// That file is in memory, so an input that would crowd the program out stays a pipe.
void make_stdin_a_file(Command& run, const SandboxSpec& spec) {
  const std::int64_t room =
      std::min(spec.mounts.size_of(home_folder).count / 2, spec.limits.memory.count / 4);
  if (run.stdin_data.empty() || std::ssize(run.stdin_data) > room) return;
  run.settings.stdin_file = fmt::format("{}/.mayfly-stdin", home_folder);
  run.files.push_back({run.settings.stdin_file, run.stdin_data});
  run.stdin_data = {};
}

// Keeps the identity and the findings of the run that the result is for.
void copy_compile_failure(const Result& failure, Result& result) {
  Result copy = failure;
  copy.id = std::move(result.id);
  copy.findings = std::move(result.findings);
  result = std::move(copy);
}

}  // namespace

Series::Series(RunnerParts parts, std::size_t runs, wire::Texts imports)
    : parts_(parts), runs_(runs), imports_(std::move(imports)) {}

Expected<Result> Series::run(const Request& request, const OutputCallback& on_output,
                             const std::stop_token& stop) {
  const auto executor = [this](const Job& job, Result& result) {
    return execute_job(job, {}, result);
  };
  return parts_.pipeline.run(request, on_output, stop, executor);
}

Expected<void> Series::execute_job(const Job& job, const Extras& extras, Result& result) {
  if (build_ && build_->source != job.source) build_.reset();
  if (build_ && build_->failure) {
    copy_compile_failure(*build_->failure, result);
    return {};
  }
  if (make_clean(job.stop)) {
    Result attempt = result;
    const RunOutcome outcome = run_in_sandbox(job, extras, attempt);
    if (outcome.status || outcome.has_started) {
      result = std::move(attempt);
      return outcome.status;
    }
    // An earlier run may have broken the sandbox, and this one's code has not started.
  }
  if (auto taken = take_sandbox(job); !taken) return taken;
  return run_in_sandbox(job, extras, result).status;
}

// Returns whether there is a sandbox that is ready for the next run.
bool Series::make_clean(const std::stop_token& stop) {
  if (!loan_ || Clock::now() >= last_start_) return false;
  Sandbox& sandbox = loan_->sandbox();
  return can_be_made_clean(sandbox.spec()) && !sandbox.is_lost() && sandbox.reset(stop);
}

Expected<void> Series::take_sandbox(const Job& job) {
  release_sandbox();
  auto loan = parts_.pool.take(job.language, job.stop);
  if (!loan) return failure(loan);
  loan_ = std::move(*loan);
  last_start_ = Clock::now() + max_reuse;
  Sandbox& sandbox = loan_->sandbox();
  if (runs_ > 1 && sandbox.hides_message_queues()) return sandbox.reset(job.stop);
  return {};
}

void Series::release_sandbox() {
  if (!loan_) return;
  template_.reset();
  Sandbox& sandbox = loan_->sandbox();
  if (has_clean_end_ && !sandbox.is_lost()) {
    // The supervisor has reported that every process of the guest's is gone.
    sandbox.lease().expect_clean_exit();
    loan_->allow_late_removal();
  }
  loan_.reset();
  has_clean_end_ = false;
}

RunOutcome Series::run_in_sandbox(const Job& job, const Extras& extras, Result& result) {
  has_clean_end_ = false;
  RunSteps steps = series_steps(job, extras.files);
  Command& run = steps.run;
  if (build_) {
    steps.compile.reset();
    run.follows_guest_code = false;
    run.files = build_->files.uploads();
    result.compile_output = build_->compiler_output;
  }
  if (has_template_for(job, run)) {
    run.program = ForkCommand{};
  } else {
    wire::Texts& env = std::get<wire::Spawn>(run.program).env;
    env.insert(env.end(), extras.env.begin(), extras.env.end());
  }
  run.files.insert(run.files.end(), extras.files.begin(), extras.files.end());

  Sandbox& sandbox = loan_->sandbox();
  make_stdin_a_file(run, sandbox.spec());
  result.warm = loan_->warm();
  const RunContext context{.memory_in_use = sandbox.interpreter_memory(),
                           .on_compiled = [&] { return save_build(job, run, result); }};
  RunOutcome outcome = execute(sandbox, job, steps, context, result);
  has_clean_end_ = outcome.status.has_value();
  last_wall_ms_ = result.stopped_compiling ? 0 : result.wall_ms;
  if (outcome.status && result.stopped_compiling) {
    build_ = Build{.source = std::string(job.source), .failure = result};
  }
  return outcome;
}

// The files stay on the host, where no run can change them for a later one.
Expected<void> Series::save_build(const Job& job, const Command& run, const Result& result) {
  if (runs_ == 1) return {};
  Sandbox& sandbox = loan_->sandbox();
  const Mounts& mounts = sandbox.spec().mounts;
  auto saved = sandbox.snapshot(mounts.size_of(workspace_folder), job.stop);
  if (!saved) return failure(saved);
  // The program may be in another folder: that of the code, or one that the policy names.
  const wire::Texts& argv = std::get<wire::Spawn>(run.program).argv;
  for (const ScratchFolder& folder : mounts.scratch) {
    if (folder.path == workspace_folder || !is_named_in(argv, folder.path)) continue;
    auto collected = sandbox.collect({.folder = folder.path, .limit = folder.size}, job.stop);
    if (!collected) return failure(collected);
    for (CollectedFile& file : collected->files) {
      file.path = folder.path + "/" + file.path;
      saved->files.push_back(std::move(file));
    }
  }
  build_ = Build{.source = std::string(job.source),
                 .files = std::move(*saved),
                 .compiler_output = result.compile_output};
  return {};
}

// Starts the template if it is wanted and there is none. If it does not come up, as in a Python
// without ctypes, each run starts an interpreter of its own.
bool Series::has_template_for(const Job& job, const Command& run) {
  if (template_ && !template_->has_ended()) return true;
  template_.reset();
  // The waiting interpreter's stdin is a pipe, and a new one's start would count as the run's time.
  const bool is_wanted = runs_ > 1 || !run.stdin_data.empty();
  // A template is itself the main file, so no module such as pytest may run that file.
  const bool runs_python_script = code_reader_of(job.commands) == CodeReader::python;
  if (!is_wanted || !can_fork_ || !runs_python_script) return false;

  Command command{
      .program = run.program,
      .settings = {
          .args = imports_, .ends_all = true, .becomes_kernel = true, .becomes_template = true}};
  // A variable such as PYTHONPATH may name files that Python looks for as it starts.
  if (!job.request.env.empty()) command.files = run.files;
  const std::string main_program = fmt::format(template_main, wire::volume_path);
  command.files.push_back({job.commands.code_file, main_program, wire::FileHeader::atomic});
  Sandbox& sandbox = loan_->sandbox();
  auto started = sandbox.exec(command, {}, job.stop);
  can_fork_ = started && wait_until_ready(**started, sandbox, job.stop);
  if (can_fork_) template_ = std::move(*started);
  return can_fork_;
}

Expected<std::string> Series::read_file(const std::string& path, Bytes limit,
                                        const std::stop_token& stop) {
  Sandbox& sandbox = loan_->sandbox();
  auto content = sandbox.read_file(path, limit, stop);
  if (content || !sandbox.is_lost()) return content;
  // As after a run that lost its sandbox, the check fails if the engine has gone or has cut the
  // connection. Then the program is not to blame.
  const auto asked = sandbox.lease().killed_for_memory(OomCheck::query_and_wait);
  if (!asked) return failure(asked);
  return content;
}

}  // namespace mayfly
