#include "runner/step_monitor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/fail.hpp"
#include "base/scope_exit.hpp"
#include "runner/tool_broker.hpp"

namespace mayfly {
namespace {

void add_to_result(CollectedFiles collected, Result& result) {
  for (CollectedFile& file : collected.files) {
    result.files.push_back({std::move(file.path), std::move(file.content)});
  }
  result.files_omitted = std::move(collected.omitted);
  result.files_removed = std::move(collected.removed);
  if (collected.unlisted > 0) {
    result.warnings.push_back(
        fmt::format("at least {} more entries of the workspace are not listed: there are too many, "
                    "or their paths are too long",
                    collected.unlisted));
  }
}

}  // namespace

StepMonitor::StepMonitor(Sandbox& sandbox, const Job& job, const StopRules& rules,
                         std::stop_token abort, Result& result)
    : sandbox_(sandbox), job_(job), rules_(rules), abort_(std::move(abort)), result_(result) {}

Expected<void> StepMonitor::run(Step step, const Command& command, Millis timeout) {
  ending_.compiling = step == Step::compile;
  Callbacks callbacks{
      .on_output = [this](Stream stream, std::string_view bytes) { keep_output(stream, bytes); },
      .on_report = [this](std::string_view bytes) { reports_.take(bytes); }};
  if (command.settings.offers_tools) {
    tools_ = job_.tools;
    callbacks.on_tool_calls = [this](std::string_view bytes) { tools_->take(bytes); };
  }
  auto process = sandbox_.exec(command, std::move(callbacks), job_.stop);
  if (!process) return failure(process);
  process_ = std::move(*process);

  if (tools_ != nullptr) tools_->open(*process_);
  const ScopeExit close_tools([this] {
    if (tools_ != nullptr) tools_->close();
  });
  auto followed = follow(timeout);
  if (tools_ != nullptr) tools_->end_calls();
  if (!ending_.was_stopped()) result_.wall_ms = to_millis(Clock::now() - started_at_);
  const wire::Number cpu_limit = command.settings.cpu_micros;
  if (ending_.exit && cpu_limit > 0 && ending_.exit->cpu_micros > cpu_limit) {
    ending_.passed_cpu_limit = true;
  }
  return followed;
}

Expected<void> StepMonitor::follow(Millis timeout) {
  started_at_ = Clock::now();
  deadline_ = started_at_ + timeout;
  if (tools_ != nullptr) tools_deadline_ = deadline_ - ToolBroker::time_to_handle_error(timeout);
  while (true) {
    signal_if_due();
    end_tool_calls_if_due();
    const bool feeds_stdin = !ending_.compiling && !ending_.was_stopped();
    const WaitEnd end = process_->advance({std::min({deadline_, next_signal_, tools_deadline_}),
                                           stop_token(), feeds_stdin ? job_.piped_input.fd() : -1});
    const ProcessStatus status = process_->status();
    has_started_ = status.has_started;
    ending_.exit = status.exit;
    if (status.start_error) return Failure(*status.start_error);
    if (end == WaitEnd::stopped) {
      if (must_give_up()) return cancelled();
      begin_stopping();
      ending_.cancelled = true;
    }
    if (status.exit || end == WaitEnd::lost) return {};
    if (end == WaitEnd::fd_readable) job_.piped_input.copy_to(*process_);

    const bool is_late = Clock::now() >= deadline_;
    if (is_late && ending_.was_stopped()) return {};
    if (is_late || status.passed_cpu_limit) {
      begin_stopping();
      ending_.timed_out = true;
    }
  }
}

// The compiler's output is held back, because it is passed on only if the step fails.
void StepMonitor::keep_output(Stream stream, std::string_view bytes) {
  std::string& kept = stream == Stream::out ? result_.stdout_data : result_.stderr_data;
  const std::size_t room = static_cast<std::size_t>(job_.limits.output.count) - kept.size();
  const std::string_view part = bytes.substr(0, room);
  kept += part;
  if (job_.on_output && !ending_.compiling && !part.empty()) job_.on_output(stream, part);
  if (part.size() < bytes.size()) {
    begin_stopping();
    ending_.flooded = true;
  }
}

// The caller notes the reason afterwards. Only the first reason starts the grace period.
void StepMonitor::begin_stopping() {
  if (ending_.was_stopped()) return;
  const Deadline now = Clock::now();
  result_.wall_ms = to_millis(now - started_at_);
  deadline_ = now + rules_.grace;
  stopped_at_ = now;
  next_signal_ = now;
  if (tools_ != nullptr) tools_deadline_ = now;
}

void StepMonitor::signal_if_due() {
  if (Clock::now() < next_signal_) return;
  const bool must_kill = rules_.kill_after && Clock::now() >= stopped_at_ + *rules_.kill_after;
  process_->signal(must_kill ? SIGKILL : rules_.signal);
  next_signal_ = rules_.repeat_every ? Clock::now() + *rules_.repeat_every : Deadline::max();
}

void StepMonitor::end_tool_calls_if_due() {
  if (Clock::now() < tools_deadline_) return;
  tools_->end_calls();
  tools_deadline_ = Deadline::max();
}

// Once the caller's stop request has been acted on, only `abort` can cut the step short.
const std::stop_token& StepMonitor::stop_token() const {
  return ending_.cancelled ? abort_ : job_.stop;
}

bool StepMonitor::must_give_up() const { return !rules_.keeps_sandbox || abort_.stop_requested(); }

Expected<void> StepMonitor::collect_files() {
  if (!ending_.was_stopped() || rules_.keeps_sandbox) {
    deadline_ = Clock::now() + time_to_collect(job_.limits.files);
  }
  WaitEnd end = process_->wait_for_changes({deadline_, stop_token()});
  while (end == WaitEnd::stopped) {
    if (must_give_up()) return cancelled();
    ending_.cancelled = true;
    end = process_->wait_for_changes({deadline_, stop_token()});
  }
  add_to_result(process_->take_changes(), result_);
  // An exit is not believed from a supervisor that then dies or breaks the protocol.
  if (end == WaitEnd::lost) ending_.exit.reset();
  if (end == WaitEnd::deadline) {
    result_.warnings.emplace_back("the sandbox did not hand over all of its files in time");
    sandbox_.abandon();
  }
  return {};
}

}  // namespace mayfly
