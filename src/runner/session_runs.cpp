#include "runner/session_runs.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "request/limits.hpp"
#include "runner/code_placement.hpp"

namespace mayfly {

SessionRuns::SessionRuns(const SessionOptions& options, const KernelSandbox& first)
    : options_(options), has_python_kernel_(first.kernel() != nullptr) {
  start_over(first);
}

void SessionRuns::start_over(const KernelSandbox& next) {
  contexts_.clear();
  next_run_is_warm_ = next.warm();
  memory_in_use_ = has_python_kernel_ ? next.kernel()->status().ready->memory : 0;
}

ContextKind SessionRuns::context_kind_for(const Request& request, const PolicySpec& policy) const {
  const std::string language = find_language(policy, request.language);
  if (has_python_kernel_ && language == options_.language) return ContextKind::python;
  if (request.context.empty() || language.empty()) return ContextKind::none;
  return context_kind_of(commands_for(policy, policy.languages.at(language)));
}

Expected<RunSteps> SessionRuns::steps_for(Sandbox& sandbox, ContextKind kind, const Job& job,
                                          const wire::Texts& dropped_in_python) const {
  const bool is_new_context = !contexts_.has(kind, job.request.context);
  switch (kind) {
    case ContextKind::python:
      return cell_steps(job, options_.env, dropped_in_python);
    case ContextKind::node:
      return node_cell_steps(job, options_.env, is_new_context);
    case ContextKind::bash:
      return bash_context_steps(job, options_.env, is_new_context);
    case ContextKind::none:
      break;
  }
  const std::string code_path = wanted_code_path(job);
  const bool is_in_use = !code_path.empty() && sandbox.list(code_path, 0, job.stop).has_value();
  return session_program_steps(job, is_in_use);
}

RunOutcome SessionRuns::execute(const KernelSandbox& live, ContextKind kind, const Job& job,
                                const std::stop_token& abort, Result& result) {
  const std::string& name = job.request.context;
  const bool is_python = kind == ContextKind::python;
  const wire::Texts dropped_in_python = is_python ? contexts_.to_drop(kind) : wire::Texts();
  const wire::Texts dropped_in_node = contexts_.to_drop(ContextKind::node);
  auto planned = steps_for(live.sandbox(), kind, job, dropped_in_python);
  if (!planned) return {.status = failure(planned)};
  RunSteps& steps = *planned;
  (steps.compile ? *steps.compile : steps.run).settings.dropped_node_contexts = dropped_in_node;
  // The context is added first, so that it can be forgotten while this run is under way.
  const bool was_known = contexts_.has(kind, name);
  if (kind != ContextKind::none) contexts_.add(kind, name);

  result.warm = std::exchange(next_run_is_warm_, true);
  const RunContext context{memory_in_use_, is_python ? live.kernel() : nullptr, abort};
  RunOutcome outcome = mayfly::execute(live.sandbox(), job, steps, context, result);
  if (kind == ContextKind::none || kind == ContextKind::bash)
    live.sandbox().withdraw_temporary_file();
  memory_in_use_ = outcome.memory_in_use;

  if (outcome.has_started) {
    contexts_.mark_dropped(ContextKind::python, dropped_in_python);
    contexts_.mark_dropped(ContextKind::node, dropped_in_node);
  } else if (!was_known) {
    contexts_.remove(kind, name);
  }
  if (kind == ContextKind::node && outcome.was_signalled && live.is_sound() && outcome.status) {
    contexts_.remove(kind, name);
    result.warnings.push_back(
        fmt::format("the variables of the context {} are gone: its Node.js crashed, or did not "
                    "stop when it was interrupted",
                    quote(name)));
  }
  return outcome;
}

}  // namespace mayfly
