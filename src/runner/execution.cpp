#include "runner/execution.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/scope_exit.hpp"
#include "runner/step_monitor.hpp"
#include "runner/verdict.hpp"

namespace mayfly {
namespace {

std::int64_t size_of_files(const Command& command) {
  std::int64_t size = 0;
  for (const Upload& file : command.files) size += std::ssize(file.content);
  return size;
}

class Execution {
 public:
  Execution(Sandbox& sandbox, const Job& job, const RunSteps& steps, const RunContext& context,
            Result& result)
      : sandbox_(sandbox),
        job_(job),
        steps_(steps),
        context_(context),
        result_(result),
        // The scratch folders are in memory, so the files count.
        memory_in_use_(context.memory_in_use +
                       size_of_files(steps.compile ? *steps.compile : steps.run)) {}

  RunOutcome run() {
    Expected<void> status = run_steps();
    if (status) {
      status = judge();
    } else if (step_->has_started()) {
      sandbox_.abandon();
    }
    const std::optional<wire::Exit>& exit = step_->ending().exit;
    return {std::move(status), step_->has_started(),
            std::max(memory_in_use_, result_.peak_memory_bytes), exit && exit->signal != 0};
  }

 private:
  Expected<void> start_step(Step step, const Command& command, Millis timeout) {
    step_.emplace(sandbox_, job_, steps_.stop_rules, context_.abort, result_);
    return step_->run(step, command, timeout);
  }

  Expected<void> run_steps() {
    if (steps_.compile) {
      const Millis timeout = job_.request.compile_timeout.value_or(job_.limits.compile_timeout);
      if (auto ran = start_step(Step::compile, *steps_.compile, timeout); !ran) return ran;
      result_.compile_output = result_.stdout_data + result_.stderr_data;
      if (!is_clean(step_->ending())) {
        pass_on_compiler_output();
        return {};
      }
      // A compiler's warnings are not the program's output.
      result_.stdout_data.clear();
      result_.stderr_data.clear();
      if (context_.on_compiled) {
        if (auto saved = context_.on_compiled(); !saved) return saved;
      }
    }
    if (auto ran = start_step(Step::run, steps_.run, timeout_of(job_)); !ran) return ran;
    if (!step_->ending().exit || !step_->has_started()) return {};
    return step_->collect_files();
  }

  void pass_on_compiler_output() const {
    if (!job_.on_output) return;
    if (!result_.stdout_data.empty()) job_.on_output(Stream::out, result_.stdout_data);
    if (!result_.stderr_data.empty()) job_.on_output(Stream::err, result_.stderr_data);
  }

  Expected<MemoryKill> find_memory_kill(const Ending& ending) {
    const Clock::duration lasted = Clock::now() - began_;
    const OomCheck check = oom_check_for(ending, job_.limits, memory_in_use_, lasted);
    auto killed = sandbox_.lease().killed_for_memory(check);
    // Where the supervisor has seen the kill, it does not matter that the engine cannot tell.
    if (ending.exit && ending.exit->memory_kill) return MemoryKill::yes;
    return killed;
  }

  Expected<void> judge() {
    Ending ending = step_->ending();
    if (ending.exit && context_.kernel != nullptr) {
      ending.interpreter_died = context_.kernel->has_ended();
      ending.interpreter_lives_on = !ending.interpreter_died;
    }
    const Expected<MemoryKill> killed = find_memory_kill(ending);
    if (!ending.exit || !step_->has_started() || killed != MemoryKill::no) sandbox_.abandon();
    if (!killed) return failure(killed);
    if (!step_->has_started() && !ending.was_stopped() && killed != MemoryKill::yes) {
      return fail_retryable("start_failed", "the sandbox ended before the code was started",
                            "Send the run again. If it recurs, look at the engine's log.");
    }
    give_verdict(ending, *killed, job_.request.memory_bytes, result_);
    if (ending.cancelled) return cancelled();
    return {};
  }

  Sandbox& sandbox_;
  const Job& job_;
  const RunSteps& steps_;
  const RunContext& context_;
  Result& result_;
  const std::int64_t memory_in_use_;
  const Deadline began_ = Clock::now();
  std::optional<StepMonitor> step_;  // the step that is under way, or that was the last
};

}  // namespace

void describe_sandbox(const Sandbox& sandbox, Result& result) {
  result.sandbox_id = sandbox.lease().id();
  result.runtime = sandbox.spec().runtime.name;
  result.image_id = sandbox.spec().image.id;
  result.warnings.insert(result.warnings.end(), sandbox.warnings().begin(),
                         sandbox.warnings().end());
}

RunOutcome execute(Sandbox& sandbox, const Job& job, const RunSteps& steps,
                   const RunContext& context, Result& result) {
  describe_sandbox(sandbox, result);
  egress::Proxy* const proxy = sandbox.proxy();
  const egress::Ledger::RunId network_run =
      proxy != nullptr ? proxy->ledger().begin_run(job.record_egress, job.request.network) : 0;
  const ScopeExit close_network([&] {
    if (proxy == nullptr) return;
    for (std::string& warning : proxy->ledger().end_run(network_run)) {
      result.warnings.push_back(std::move(warning));
    }
  });
  try {
    return Execution(sandbox, job, steps, context, result).run();
  } catch (...) {
    sandbox.abandon();
    throw;
  }
}

}  // namespace mayfly
